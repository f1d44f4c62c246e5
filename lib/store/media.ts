import type { Entry, Recording } from '../blocks/block-type.ts';
import { hash, type Tenant } from '../contract/identities.ts';
import { identityOf, type MarkerIndex } from '../media/marker-index.ts';
import { ITEM_FORMAT, PREFIXES, sortableTime, tenantKey } from '../platform/layout.ts';
import type { Item, Key, Table } from '../platform/table.ts';
import { type Documents, decodeDocument, encodeDocument } from '../runs/documents.ts';
import { recordingKey } from '../runs/item.ts';
import type { Document } from '../workflow/run.ts';

// A recording's entries are the items of one partition. A shared entry (a marker) is one item of its own, and
// each recording that it belongs to holds a link to it.

export interface StoredEntry {
  readonly id: string;
  readonly document: Document;
  /** For a shared entry: the recordings that it was sent for. */
  readonly mediaKeys?: string[];
  /** For a shared entry: who last wrote it. Version 0.1.0 did not record that. */
  readonly writer?: Writer;
}

export type Writer = { readonly runId: string; readonly operation: string };

export interface Media {
  /** `acceptedAt` orders writers, so that repeating an old upsert does not undo a newer one. */
  upsert(recording: Recording, entry: Entry, acceptedAt: number, writer: Writer): Promise<void>;
  /** A page of entries in the order of their ids. */
  read(tenant: Tenant, key: string, afterId?: string): Promise<{ entries: StoredEntry[]; more: boolean }>;
  /** Shared entries, in the order of `ids`. */
  readShared(tenant: Tenant, ids: readonly string[]): Promise<(StoredEntry | undefined)[]>;
}

const INLINE_BYTES = 8192;
const PAGE_SIZE = 100;
/** Keeps the item small when a stage sends one marker for every recording of a device. */
const MAX_MEDIA_KEYS = 50;
/** DynamoDB refuses an expression of over 4 KB, and would then refuse every later write of that marker too. */
const REMOVED_AT_ONCE = 100;
const RECORDING_SLOT = 'sentFor';

export function createMedia(table: Table, documents: Documents, markerIndex: MarkerIndex): Media {
  const partitionOf = (tenant: Tenant, key: string): string => `media#${recordingKey(tenant, key)}`;
  const sharedKey = (tenant: Tenant, id: string): Key => ({ pk: id, sk: tenantKey(tenant) });

  /** Many recordings may send one marker at once, so nothing here reads first: each write stands on its own. */
  async function upsertShared(
    { tenant, key }: Recording,
    id: string,
    content: Writer & { document?: string },
    at: number,
  ): Promise<void> {
    const shared = sharedKey(tenant, id);
    const isNewest = { text: 'attribute_not_exists(#at) OR #at <= :at', values: { at } };
    await table.update(shared, { set: { ...content, at, v: ITEM_FORMAT }, condition: isNewest });
    const slot = `${RECORDING_SLOT}${Number.parseInt(hash(key).slice(0, 12), 16)}`;
    const item = await table.update(shared, { set: { [slot]: `${sortableTime(at)}${key}` }, readBack: true });
    const stale = slotsOf(item).slice(0, -MAX_MEDIA_KEYS).slice(0, REMOVED_AT_ONCE);
    if (stale.length > 0)
      await table.update(shared, { set: Object.fromEntries(stale.map(([name]) => [name, undefined])) });
  }

  return {
    async upsert(recording, { id, value, shared }, at, writer) {
      const folder = `${PREFIXES.blocks}${hash(tenantKey(recording.tenant)).slice(0, 32)}/`;
      const document = encodeDocument(await documents.keep(folder, JSON.stringify(value), INLINE_BYTES));
      const key = { pk: partitionOf(recording.tenant, recording.key), sk: id, tenant: tenantKey(recording.tenant) };
      if (shared) {
        await upsertShared(recording, id, { document, ...writer }, at);
        await Promise.all([table.put(key), markerIndex.add(recording.tenant, id, identityOf(value))]);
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
        const mediaKeys = target && [...new Set([...mediaKeysOf(target), key])];
        return document === undefined ? [] : [{ id: item.sk, document, mediaKeys, writer: target && writerOf(target) }];
      });
      return { entries, more: next !== undefined };
    },

    async readShared(tenant, ids) {
      return (await table.getAll(ids.map((id) => sharedKey(tenant, id)))).map((item) => {
        const document = decodeDocument(item?.document);
        if (!item || document === undefined) return undefined;
        return { id: item.pk, document, mediaKeys: mediaKeysOf(item), writer: writerOf(item) };
      });
    },
  };
}

function writerOf({ runId, operation }: Item): Writer | undefined {
  return runId === undefined ? undefined : { runId: String(runId), operation: String(operation) };
}

/** The attributes that name a shared entry's recordings, each as `<time><key>`, oldest first. */
function slotsOf(item: Item | undefined): [name: string, value: string][] {
  return Object.entries(item ?? {})
    .flatMap(([name, value]): [string, string][] => (name.startsWith(RECORDING_SLOT) ? [[name, String(value)]] : []))
    .sort(([, a], [, b]) => (a < b ? -1 : 1));
}

/** The recordings that a shared entry was last sent for. Version 0.1.0 kept them in one list. */
export function mediaKeysOf(item: Item): string[] {
  const listed: string[] = JSON.parse(String(item.mediaKeys ?? '[]'));
  const slotted = slotsOf(item).map(([, value]) => value.slice(sortableTime(0).length));
  return [...new Set([...listed, ...slotted])].slice(-MAX_MEDIA_KEYS);
}
