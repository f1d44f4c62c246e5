import { type Artifact, servingOf } from '../contract/artifacts.ts';
import { MINUTE } from '../contract/duration.ts';
import { hash } from '../contract/identities.ts';
import { ITEM_FORMAT, PREFIXES, tenantKey } from '../platform/layout.ts';
import type { Objects } from '../platform/s3.ts';
import type { Table } from '../platform/table.ts';
import { handedOffAt, type RunHead } from '../workflow/run.ts';
import { entryKey, expiryAttributes, isExpired, placeOf, valueFolder } from './entries.ts';

// An artifact is an entry of its recording, and so is erased, discarded and expired as blocks are. Its handler writes
// the object, and the engine writes the entry when the handler replies.

type Reference = Pick<Artifact, 'operation' | 'name'>;
type Recording = Pick<RunHead, 'tenant' | 'key'>;

/** What a run's artifacts are filed under. Its dispatches carry it to their handlers. */
export interface Filing {
  readonly since: number;
  readonly at: number;
  readonly replay?: string;
}

export type ArtifactOwner = Recording & Filing;

export interface Artifacts {
  record(run: RunHead, artifact: Reference & { size: number }, retentionMs?: number): Promise<void>;
  /** Nothing, if the recording has no such artifact. */
  signedUrl(recording: Recording, artifact: Omit<Artifact, 'size'>, milliseconds: number): Promise<string | undefined>;
  /** What every signed URL starts with. */
  folderUrl(): Promise<URL>;
}

export const ARTIFACT_KIND = 'artifact';

export function filingOf(run: RunHead): Filing {
  return { since: handedOffAt(run), at: run.startedAt, replay: run.replay?.label };
}

function idOf({ operation, name, replay }: Omit<Artifact, 'size'>): string {
  return `${ARTIFACT_KIND}#${hash(operation, name, replay ?? '').slice(0, 32)}`;
}

/** The step of an artifact's key by which IAM confines a handler to its own. No other step holds a letter and a dot. */
export function artifactStep(operation: string): string {
  return `${ARTIFACT_KIND}.${operation}`;
}

export function artifactObject({ tenant, key, ...filing }: ArtifactOwner, { operation, name }: Reference): string {
  const sk = idOf({ operation, name, replay: filing.replay });
  return `${valueFolder(placeOf(tenant, key), { sk, ...filing })}${artifactStep(operation)}/${name}`;
}

export function createArtifacts(table: Table, objects: Objects, bucket: string): Artifacts {
  return {
    folderUrl: async () => new URL('.', await objects.presign(bucket, `${PREFIXES.blocks}any`, MINUTE)),

    async record(run, { operation, name, size }, retentionMs) {
      const { tenant, recordingTimestamp } = run;
      const filing = filingOf(run);
      const artifact: Artifact = { operation, name, size, replay: filing.replay };
      const key = entryKey(placeOf(tenant, run.key), idOf(artifact));
      const set = {
        ...{ v: ITEM_FORMAT, tenant: tenantKey(tenant), recordingTimestamp, ...filing, large: 1 },
        ...{
          document: JSON.stringify(artifact),
          object: artifactObject({ tenant, key: run.key, ...filing }, artifact),
        },
        ...expiryAttributes(key, Date.now(), retentionMs),
      };
      // Of two runs on one recording, the later one's stands.
      await table.update(key, {
        set,
        condition: { text: 'attribute_not_exists(#at) OR #at <= :at', values: { at: filing.at } },
      });
    },

    async signedUrl({ tenant, key }, artifact, milliseconds) {
      const entry = await table.get(entryKey(placeOf(tenant, key), idOf(artifact)));
      if (!entry || isExpired(entry, Date.now())) return undefined;
      return objects.presign(bucket, String(entry.object), milliseconds, servingOf(artifact.name));
    },
  };
}
