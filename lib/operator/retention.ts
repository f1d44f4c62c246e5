import pLimit from 'p-limit';
import { ENTRY_PREFIX, entryKey, expiryAttributes, isExpired, placeOf } from '../media/entries.ts';
import { MARKER_PREFIX } from '../media/marker-index.ts';
import { mediaKeysOf, sharedKey } from '../media/shared-markers.ts';
import { tenantFromKey } from '../platform/layout.ts';
import { type Attributes, createTable, type Item, pagesOf } from '../platform/table.ts';
import type { Connection } from './connection.ts';

export interface Applied {
  /** The blocks whose expiry changes. */
  changed: number;
  /** Those of them that are older than the retention, and so expire at once. */
  expired: number;
}

const CALLS_AT_ONCE = 20;

/** Gives every stored block the expiry that it would get today. It can run beside traffic, and be repeated. */
export async function applyRetention(
  { outputs, aws }: Connection,
  { retentionMs: runsMs, blockRetentionMs }: { retentionMs: number; blockRetentionMs?: number },
  { dryRun, onProgress }: { dryRun?: boolean; onProgress?(sofar: Applied): void } = {},
): Promise<Applied> {
  const table = createTable(outputs.TableName, aws);
  const applied = { changed: 0, expired: 0 };
  const now = Date.now();

  /** A block that has been written since has its own expiry. */
  async function change(item: Item, set: Attributes, isBlock: boolean): Promise<void> {
    if (set.expiresAt === item.expiresAt) return;
    const text = item.at === undefined ? 'attribute_exists(#pk) AND attribute_not_exists(#at)' : '#at = :at';
    if (!dryRun) await table.update(item, { set, condition: { text, values: { at: item.at } } });
    applied.changed += Number(isBlock);
    applied.expired += Number(isBlock && isExpired(set, now));
  }

  async function applyToMarker(marker: Item): Promise<void> {
    const at = Number(marker.at ?? 0);
    // The links of release 0.1 do not name their tenant, so only their marker leads from them to it.
    const keys = mediaKeysOf(marker).map((key) => entryKey(placeOf(tenantFromKey(marker.sk), key), marker.pk));
    for (const link of await table.getAll(keys)) {
      if (!link || link.tenant !== undefined) continue;
      await change(link, { tenant: marker.sk, ...expiryAttributes(link, at, blockRetentionMs) }, false);
    }
    await change(marker, { expiresAt: blockRetentionMs && at + blockRetentionMs }, true);
  }

  async function applyToEntry(entry: Item): Promise<void> {
    const { sk, tenant, document } = entry;
    // A link from before release 0.3 has no time of its own.
    const isLink = sk.startsWith(MARKER_PREFIX);
    if (isLink && tenant === undefined) return;
    const at = entry.at ?? (await table.get(sharedKey(tenantFromKey(String(tenant)), sk)))?.at ?? 0;
    const life = blockRetentionMs && blockRetentionMs + (sk.startsWith('replay#') ? runsMs : 0);
    await change(entry, expiryAttributes(entry, Number(at), life), document !== undefined);
  }

  const text = 'begins_with(#pk, :marker) OR begins_with(#pk, :entry)';
  for await (const items of pagesOf(table, {
    filter: { text, values: { marker: MARKER_PREFIX, entry: ENTRY_PREFIX } },
  })) {
    const live = items.filter((item) => !isExpired(item, now));
    await pLimit(CALLS_AT_ONCE).map(live, (item) =>
      (item.pk.startsWith(MARKER_PREFIX) ? applyToMarker : applyToEntry)(item),
    );
    onProgress?.(applied);
  }
  return applied;
}
