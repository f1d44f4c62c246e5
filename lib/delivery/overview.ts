import { invalidCursor } from '../contract/cursors.ts';
import type { Listing } from '../destinations/listing.ts';
import { listStored, readStored } from '../destinations/stored.ts';
import type { DeliveryStores } from './backend.ts';
import { type ViewWithHealth, viewsWithHealth } from './destination-view.ts';
import type { Health } from './health/health.ts';
import { HEALTH_STATES } from './state-names.ts';

export interface Overview {
  destinations: ViewWithHealth[];
  nextCursor: string | null;
}

/**
 * A page of every tenant's destinations, the worst first. Indexes name those that are down, paused or watched, so a page
 * reads its own destinations and no others.
 */
export async function overview(
  stores: DeliveryStores,
  file: readonly Listing[],
  { state, limit, cursor }: { state?: Health['state']; limit: number; cursor?: string },
): Promise<Overview> {
  const parts = /^(\d{1,9})(?:\.(.*))?$/.exec(cursor ?? '0');
  if (!parts) throw invalidCursor();
  const [, offsetText = '0', after] = parts;
  const [down, paused, watched] = await Promise.all([
    stores.states.troubled('down'),
    stores.states.troubled('paused'),
    stores.watchlist.list(),
  ]);
  const [failing, suspect] = [true, false].map((kind) =>
    watched.filter(({ isFailing }) => isFailing === kind).map(({ id }) => id),
  );
  const candidates = { down, failing: [...(failing ?? []), ...(suspect ?? [])], paused };
  const named = new Set([...Object.values(candidates).flat(), ...file.map(({ id }) => id)]);
  const ids = state && state !== 'healthy' ? candidates[state] : [...named];

  const end = after === undefined ? Number(offsetText) + limit : 0;
  const first = ids.slice(after === undefined ? Number(offsetText) : 0, end);
  const stored = await readStored(stores.destinations, first);
  const listings = [...file.filter(({ id }) => first.includes(id)), ...stored.map(({ listing }) => listing)];
  let nextCursor: string | null = after === undefined && ids.length > end ? String(end) : null;
  if (!nextCursor && (state ?? 'healthy') === 'healthy') {
    const room = limit - first.length;
    const rest =
      room > 0
        ? await listStored(stores.destinations, { limit: room, cursor: after || undefined })
        : { listings: [], nextCursor: '' };
    listings.push(...rest.listings.filter(({ id }) => !named.has(id)));
    nextCursor = rest.nextCursor === undefined ? null : `0.${rest.nextCursor}`;
  }
  const views = await viewsWithHealth(
    stores,
    listings.map((listing) => ({ listing })),
  );
  return {
    destinations: views.filter(({ health }) => health.state === (state ?? health.state)).sort(worstFirst),
    nextCursor,
  };
}

function worstFirst({ health: a, id }: ViewWithHealth, { health: b, id: other }: ViewWithHealth): number {
  const rank = ({ state }: Health): number => HEALTH_STATES.indexOf(state);
  return rank(a) - rank(b) || b.held - a.held || b.failed - a.failed || id.localeCompare(other);
}
