import { hash } from '../contract/identities.ts';
import { LIMITS } from '../contract/limits.ts';
import type { RunAddress } from '../contract/messages.ts';
import { PREFIXES, tenantKey } from '../platform/layout.ts';
import type { Objects } from '../platform/s3.ts';
import { type Document, type Run, type RunHead, sizeOf } from '../workflow/run.ts';

/** An S3 PUT costs as much as eight write units, and a run's item is written about three times. */
export const INLINE_BYTES = 2560;
/** What all stages together may keep inline, for their results and again for their attempts. */
const INLINE_BUDGET = 16_384;

export function inlineBytesPerStage(run: Run): number {
  return Math.min(INLINE_BYTES, Math.floor(INLINE_BUDGET / Math.max(1, run.stages.length)));
}

export interface Documents {
  readonly bucket: string;
  /** Keeps small text as it is. Larger text is written under its hash, before any item points to it. */
  keep(folder: string, text: string, inlineBytes?: number): Promise<Document>;
  read(document: Document): Promise<string>;
  /** Deletes the objects of a run's lives that started before a time, also those that a losing write left. */
  purge(run: RunAddress, startedBefore: number): Promise<void>;
}

export type DocumentReader = Pick<Documents, 'read'>;

function foldersOf({ tenant, runId }: RunAddress): string {
  return `${PREFIXES.runs}${hash(tenantKey(tenant)).slice(0, 32)}/${runId}/`;
}

/** After a run has expired, its id can open a new one; the start time keeps their objects apart. */
export function folderOf(run: RunHead): string {
  return `${foldersOf(run)}${run.startedAt}/`;
}

export function createDocuments(objects: Objects, bucket: string): Documents {
  return {
    bucket,

    async keep(folder, text, inlineBytes = INLINE_BYTES) {
      const bytes = Buffer.byteLength(text);
      if (bytes <= inlineBytes) return text;
      const key = `${folder}${hash(text)}.json`;
      await objects.put(bucket, key, text);
      return { key, bytes };
    },

    read: async (document) => (typeof document === 'string' ? document : objects.get(bucket, document.key)),

    async purge(run, startedBefore) {
      const prefix = foldersOf(run);
      const keys = await objects.list(bucket, prefix);
      const expired = keys.filter((key) => Number.parseInt(key.slice(prefix.length), 10) < startedBefore);
      await Promise.all(expired.map((key) => objects.remove(bucket, key)));
    },
  };
}

/** For one piece of work that may want a document more than once. It keeps the texts of a few megabytes. */
export function readingOnce(documents: Documents): Documents {
  const texts = new Map<Document, Promise<string>>();
  let room = LIMITS.invocationBytes;
  return {
    ...documents,
    read(document) {
      const text = texts.get(document) ?? documents.read(document);
      if (!texts.has(document)) room -= sizeOf(document);
      if (room >= 0) texts.set(document, text);
      return text;
    },
  };
}

/** A document as one attribute. No JSON text starts with `@`. */
export function encodeDocument(document: Document | undefined): string | undefined {
  return typeof document === 'object' ? `@${document.bytes}:${document.key}` : document;
}

export function decodeDocument(attribute: string | number | undefined): Document | undefined {
  if (typeof attribute !== 'string') return undefined;
  const [, bytes, key] = /^@(\d+):(.+)$/.exec(attribute) ?? [];
  return key === undefined ? attribute : { key, bytes: Number(bytes) };
}
