import { setTimeout as sleep } from 'node:timers/promises';
import type { Tenant } from '../contract/identities.ts';
import { beginErasure, type Erased, type ErasureStores, erasePass } from '../engine/erasure.ts';
import type { Stores } from '../functions/stores.ts';
import type { MarkerFilter } from '../media/marker-index.ts';
import type { Extent } from '../media/removal.ts';
import { inTurns } from '../platform/turns.ts';
import { SETTLE } from '../tenants/purges.ts';

const AT_ONCE = 10;
const PAGE_SIZE = 200;

export interface EraseOptions {
  /** False if no function is running, so that nothing can be under way. */
  readonly live: boolean;
  onProgress?(sofar: Erased): void;
}

/** Erases, waits for the work that was under way, and erases again. The sweeper makes the later passes. */
export async function eraseAll(
  stores: ErasureStores,
  wanted: readonly Omit<Extent, 'at'>[],
  { live, onProgress }: EraseOptions,
): Promise<Erased> {
  const total = { runs: 0, blocks: 0 };
  const pass = async (extent: Extent): Promise<Extent> => {
    const { runs, blocks } = await erasePass(stores, extent);
    total.runs += runs;
    total.blocks += blocks;
    onProgress?.(total);
    return extent;
  };
  const extents = await inTurns(AT_ONCE, wanted, async (each) => pass(await beginErasure(stores, each)));
  if (!live || extents.length === 0) return total;
  await sleep(SETTLE);
  await inTurns(AT_ONCE, extents, pass);
  return total;
}

/** Deletes the markers that a search would find, and returns how many there were. */
export async function deleteMarkers(
  { markerIndex, media, removal }: Stores,
  tenant: Tenant,
  filter: MarkerFilter,
  { dryRun, onProgress }: { dryRun?: boolean; onProgress?(sofar: number): void },
): Promise<number> {
  let count = 0;
  for (let cursor: string | undefined; ; ) {
    const rows = await markerIndex.find(tenant, filter, { limit: PAGE_SIZE, cursor });
    if (rows.length === 0) return count;
    const ids = rows.flatMap(({ id }) => id ?? []);
    count += (await media.readShared(tenant, ids)).filter(Boolean).length;
    if (!dryRun) await inTurns(AT_ONCE, ids, (id) => removal.deleteMarker(tenant, id));
    onProgress?.(count);
    cursor = rows.at(-1)?.cursor;
  }
}
