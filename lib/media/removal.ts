import { allOrFirstError } from '../contract/concurrency.ts';
import type { Tenant } from '../contract/identities.ts';
import { dueIn, tenantFromKey } from '../platform/layout.ts';
import type { Objects } from '../platform/s3.ts';
import { pagesOf, type Table } from '../platform/table.ts';
import { inTurns } from '../platform/turns.ts';
import { decodeDocument } from '../runs/documents.ts';
import {
  ENTRY_PREFIX,
  type EntryItem,
  EXPIRY_SHARDS,
  entryFolder,
  entryKey,
  isExpired,
  type Place,
  placeOf,
  recordingFolder,
  timesOf,
} from './entries.ts';
import { MARKER_PREFIX } from './marker-index.ts';
import { type SharedMarkers, sharedKey } from './shared-markers.ts';

/** A recording's data from the hand-offs until `at`: all of it, or what one replay added. */
export interface Extent extends Place {
  readonly at: number;
  readonly replay?: string;
}

/** Deletes entries. An entry goes after its marker and its objects, so whatever is interrupted can be repeated. */
export interface Removal {
  /** Returns how many blocks it deleted. */
  erase(extent: Extent, hasTime: () => boolean): Promise<number>;
  /** Takes a marker from every recording that sent it. */
  deleteMarker(tenant: Tenant, id: string): Promise<void>;
  /** Returns how many entries it deleted. */
  sweepExpired(now: number, hasTime: () => boolean): Promise<number>;
}

const AT_ONCE = 10;
const PAGE_SIZE = 100;

export function createRemoval(table: Table, objects: Objects, bucket: string, markers: SharedMarkers): Removal {
  async function removeObjects(folder: string, time: 'since' | 'at', until: number): Promise<void> {
    const keys = (await objects.list(bucket, folder)).filter((key) => (timesOf(key)?.[time] ?? 0) <= until);
    await inTurns(AT_ONCE, keys, (key) => objects.remove(bucket, key));
  }

  async function remove(place: Place, seen: EntryItem): Promise<void> {
    const { at, sk } = seen;
    const isLink = sk.startsWith(MARKER_PREFIX);
    if (isLink) await markers.detach(place, seen);
    const entry = isLink && seen.sent === undefined ? ((await table.get(seen)) ?? seen) : seen;
    if (entry.large) await removeObjects(entryFolder(place, entry), 'at', at ?? 0);
    // Release 0.2 named an object by its text alone. Only a patched field's text can also be another recording's.
    const document = decodeDocument(entry.sent ?? entry.document);
    if (typeof document === 'object' && !timesOf(document.key) && !sk.startsWith('field#')) {
      await objects.remove(bucket, document.key);
    }
    await table.remove(entry, { text: at === undefined ? 'attribute_not_exists(#at)' : '#at = :at', values: { at } });
  }

  async function sweepShard(shard: string, now: number, hasTime: () => boolean): Promise<number> {
    let count = 0;
    for await (const keys of pagesOf(table, { ...dueIn(shard, now), limit: PAGE_SIZE })) {
      const expired = (await table.getAll(keys)).flatMap((item) => (item && isExpired(item, now) ? item : []));
      // The links of one marker would only lose races against each other.
      const groups = Map.groupBy(expired, ({ pk, sk }) => (sk.startsWith(MARKER_PREFIX) ? sk : pk + sk));
      await inTurns(AT_ONCE, [...groups.values()], async (entries) => {
        for (const entry of entries) {
          const tenant = tenantFromKey(String(entry.tenant ?? ''));
          await remove({ tenant, recording: entry.pk.slice(ENTRY_PREFIX.length) }, entry);
        }
      });
      count += expired.length;
      if (!hasTime()) break;
    }
    return count;
  }

  return {
    async erase(extent, hasTime) {
      const isWithin = (entry: EntryItem): boolean =>
        (entry.since ?? 0) <= extent.at && (extent.replay ?? entry.replay) === entry.replay;
      const where = { text: '#pk = :pk', values: { pk: entryKey(extent, '').pk } };
      let blocks = 0;
      for await (const items of pagesOf(table, { where, limit: PAGE_SIZE })) {
        const entries = items.filter(isWithin);
        await inTurns(AT_ONCE, entries, (entry) => remove(extent, entry));
        blocks += entries.filter(({ sk, document }) => document !== undefined || sk.startsWith(MARKER_PREFIX)).length;
        if (!hasTime()) return blocks;
      }
      // Also those whose writer died before it stored their entry.
      await removeObjects(recordingFolder(extent, extent.replay), 'since', extent.at);
      return blocks;
    },

    async deleteMarker(tenant, id) {
      const marker = await table.get(sharedKey(tenant, id));
      for (const key of marker ? await markers.recordingsOf(tenant, marker) : []) {
        const place = placeOf(tenant, key);
        await remove(place, (await table.get(entryKey(place, id))) ?? entryKey(place, id));
      }
    },

    async sweepExpired(now, hasTime) {
      const counts = await allOrFirstError(EXPIRY_SHARDS.map((shard) => sweepShard(shard, now, hasTime)));
      return counts.reduce((sum, count) => sum + count, 0);
    },
  };
}
