import type { Entry, Recording } from '../blocks/block-type.ts';
import { hash, type Tenant } from '../contract/identities.ts';
import type { Document } from '../workflow/run.ts';
import { type Documents, decodeDocument, encodeDocument } from './documents.ts';
import { PREFIXES, tenantKey } from './layout.ts';
import { recordingKey } from './run-item.ts';
import { pauseAfterConflict } from './runs.ts';
import type { Item, Key, Table } from './table.ts';

// A recording's entries are the items of one partition. A shared entry (a marker) is one item of its own, and
// each recording that it belongs to holds a link to it.

export interface StoredEntry {
  readonly id: string;
  readonly document: Document;
  /** For a shared entry: the recordings that it was sent for. */
  readonly mediaKeys?: string[];
}

export interface Media {
  /** `acceptedAt` orders writers, so that repeating an old upsert does not undo a newer one. */
  upsert(recording: Recording, entry: Entry, acceptedAt: number): Promise<void>;
  /** A page of entries in the order of their ids. */
  read(tenant: Tenant, key: string, afterId?: string): Promise<{ entries: StoredEntry[]; more: boolean }>;
}

const INLINE_BYTES = 8192;
const PAGE_SIZE = 100;
/** Keeps the item small when a stage sends one marker for every recording of a device. */
const MAX_MEDIA_KEYS = 50;

export function createMedia(table: Table, documents: Documents): Media {
  const partitionOf = (tenant: Tenant, key: string): string => `media#${recordingKey(tenant, key)}`;
  const sharedKey = (tenant: Tenant, id: string): Key => ({ pk: id, sk: tenantKey(tenant) });
  const keysOf = (item: Item | undefined): string[] => JSON.parse(String(item?.mediaKeys ?? '[]'));

  async function upsertShared(
    { tenant, key }: Recording,
    id: string,
    document: string | undefined,
    at: number,
  ): Promise<void> {
    for (let tries = 1; ; await pauseAfterConflict(tries++)) {
      const stored = await table.get(sharedKey(tenant, id));
      const newest = stored && Number(stored.at) > at ? { document: stored.document, at: stored.at } : { document, at };
      const mediaKeys = JSON.stringify([...new Set([...keysOf(stored), key])].slice(-MAX_MEDIA_KEYS));
      if (stored?.document === newest.document && stored?.at === newest.at && stored?.mediaKeys === mediaKeys) return;
      const item = { ...sharedKey(tenant, id), ...newest, mediaKeys, revision: Number(stored?.revision ?? 0) + 1 };
      const text = stored ? '#revision = :was' : 'attribute_not_exists(#pk)';
      if (await table.put(item, { text, values: { was: stored?.revision } })) return;
    }
  }

  return {
    async upsert(recording, { id, value, shared }, at) {
      const folder = `${PREFIXES.blocks}${hash(tenantKey(recording.tenant)).slice(0, 32)}/`;
      const document = encodeDocument(await documents.keep(folder, JSON.stringify(value), INLINE_BYTES));
      const key = { pk: partitionOf(recording.tenant, recording.key), sk: id };
      if (shared) {
        await upsertShared(recording, id, document, at);
        await table.put(key);
      } else {
        await table.put({ ...key, document, at }, { text: 'attribute_not_exists(#pk) OR #at <= :at', values: { at } });
      }
    },

    async read(tenant, key, afterId) {
      const pk = partitionOf(tenant, key);
      const after = afterId === undefined ? undefined : { pk, sk: afterId };
      const { items, next } = await table.query({
        where: { text: '#pk = :pk', values: { pk } },
        limit: PAGE_SIZE,
        after,
      });
      const links = items.filter((item) => item.document === undefined);
      const targets = await table.getAll(links.map(({ sk }) => sharedKey(tenant, sk)));
      const entries = items.flatMap((item): StoredEntry[] => {
        const target = targets[links.indexOf(item)];
        const document = decodeDocument((target ?? item).document);
        const mediaKeys = target && [...new Set([...keysOf(target), key])];
        return document === undefined ? [] : [{ id: item.sk, document, mediaKeys }];
      });
      return { entries, more: next !== undefined };
    },
  };
}
