import type { Entry, Recording } from '../blocks/block-type.ts';
import type { Tenant } from '../contract/identities.ts';
import { ITEM_FORMAT, tenantKey } from '../platform/layout.ts';
import type { Attributes, Item, Table } from '../platform/table.ts';
import { type Documents, decodeDocument, encodeDocument } from '../runs/documents.ts';
import { type Document, handedOffAt } from '../workflow/run.ts';
import { entryKey, expiryAttributes, isExpired, placeOf, valueFolder } from './entries.ts';
import { MARKER_PREFIX } from './marker-index.ts';
import { INLINE_BYTES, mediaKeysOf, type SharedMarkers, sharedKey } from './shared-markers.ts';

export interface StoredEntry {
  readonly id: string;
  readonly document: Document;
  /** For a shared entry: the recordings that it was sent for. */
  readonly mediaKeys?: string[];
  /** For a shared entry: who last wrote it. Version 0.1.0 did not record that. */
  readonly writer?: Writer;
}

export type Writer = { readonly runId: string; readonly operation: string };

/** Writes and reads recordings' entries. What has expired is in no answer. */
export interface Media {
  /** `acceptedAt` orders writers, so that repeating an old upsert does not undo a newer one. */
  upsert(recording: Recording, entry: Entry, acceptedAt: number, writer: Writer, retentionMs?: number): Promise<void>;
  /** A page of entries in the order of their ids. It is empty only if there are no more. */
  read(tenant: Tenant, key: string, afterId?: string): Promise<{ entries: StoredEntry[]; more: boolean }>;
  /** Shared entries, in the order of `ids`. */
  readShared(tenant: Tenant, ids: readonly string[]): Promise<(StoredEntry | undefined)[]>;
  /** What the entries say of their recording. Nothing, if it has none. */
  about(tenant: Tenant, key: string): Promise<{ recordingTimestamp?: number } | undefined>;
}

const PAGE_SIZE = 100;

export function createMedia(table: Table, documents: Documents, markers: SharedMarkers): Media {
  /** The pages of a recording's items that hold a value or link to one. */
  async function* pages(tenant: Tenant, key: string, limit: number, afterId?: string) {
    const start = entryKey(placeOf(tenant, key), afterId ?? '');
    const where = { text: '#pk = :pk', values: { pk: start.pk } };
    let after: Attributes | undefined = afterId === undefined ? undefined : start;
    do {
      const { items, next } = await table.query({ where, limit, after });
      const live = items.filter((item) => !isExpired(item, Date.now()));
      yield { items: live.filter((item) => isLink(item) || item.document !== undefined), more: next !== undefined };
      after = next;
    } while (after);
  }

  async function readShared(tenant: Tenant, ids: readonly string[]): Promise<(StoredEntry | undefined)[]> {
    return (await table.getAll(ids.map((id) => sharedKey(tenant, id)))).map((item) => {
      const document = decodeDocument(item?.document);
      if (!item || document === undefined || isExpired(item, Date.now())) return undefined;
      return { id: item.pk, document, mediaKeys: mediaKeysOf(item), writer: writerOf(item) };
    });
  }

  return {
    readShared,

    async upsert(recording, { id, value, shared }, at, writer, retentionMs) {
      const { tenant, recordingTimestamp } = recording;
      const place = placeOf(tenant, recording.key);
      const key = entryKey(place, id);
      const origin = { at, since: handedOffAt({ startedAt: at, ...recording }), replay: recording.replay?.label };
      const kept = await documents.keep(valueFolder(place, { ...key, ...origin }), JSON.stringify(value), INLINE_BYTES);
      const set = {
        ...{ v: ITEM_FORMAT, tenant: tenantKey(tenant), recordingTimestamp, ...origin },
        ...(shared ? { sent: encodeDocument(kept), ...writer } : { document: encodeDocument(kept) }),
        ...(typeof kept === 'object' && { large: 1 }),
        ...expiryAttributes(key, at, retentionMs),
      };
      const condition = { text: 'attribute_not_exists(#at) OR #at <= :at', values: { at } };
      const isNewest = await table.update(key, { set, condition });
      if (isNewest && shared) await markers.attach(tenant, recording.key, { ...key, ...set }, value);
    },

    async read(tenant, key, afterId) {
      for await (const { items, more } of pages(tenant, key, PAGE_SIZE, afterId)) {
        const links = items.filter(isLink);
        const targets = await readShared(
          tenant,
          links.map(({ sk }) => sk),
        );
        const entries = items.flatMap((item): StoredEntry[] => {
          if (!isLink(item)) return [{ id: item.sk, document: decodeDocument(item.document) ?? '' }];
          const target = targets[links.indexOf(item)];
          return target ? [{ ...target, mediaKeys: [...new Set([...(target.mediaKeys ?? []), key])] }] : [];
        });
        if (entries.length > 0) return { entries, more };
      }
      return { entries: [], more: false };
    },

    async about(tenant, key) {
      for await (const { items } of pages(tenant, key, 10)) {
        const item = items.find(({ recordingTimestamp }) => recordingTimestamp !== undefined) ?? items[0];
        if (item) return { recordingTimestamp: item.recordingTimestamp as number | undefined };
      }
      return undefined;
    },
  };
}

function isLink({ sk }: Item): boolean {
  return sk.startsWith(MARKER_PREFIX);
}

function writerOf({ runId, operation }: Item): Writer | undefined {
  return runId === undefined ? undefined : { runId: String(runId), operation: String(operation) };
}
