import { InputError } from '../contract/errors.ts';
import { type ViewWithHealth, viewsWithHealth } from '../delivery/destination-view.ts';
import type { Stores } from '../store/stores.ts';
import type { Listing } from './directory.ts';
import { HEALTH_STATES, type Health } from './health.ts';
import { listStored, readStored } from './stored.ts';

export interface Overview {
  destinations: ViewWithHealth[];
  nextCursor: string | null;
}

/**
 * A page of every tenant's destinations, the worst first: those that are down, then the paused, and then the others.
 * An index names the first two kinds, so finding them does not read the rest.
 */
export async function overview(
  stores: Stores,
  file: readonly Listing[],
  { state, limit, cursor }: { state?: Health['state']; limit: number; cursor?: string },
): Promise<Overview> {
  const [, offsetText = '0', after] = /^(\d{1,9})(?:\.(.*))?$/.exec(cursor ?? '0') ?? invalidCursor();
  const offset = Number(offsetText);
  const troubled = new Set(
    (await Promise.all([stores.states.troubled('down'), stores.states.troubled('paused')])).flat(),
  );
  const isWanted = ({ health }: ViewWithHealth): boolean => health.state === (state ?? health.state);
  const viewsOf = async (listings: readonly Listing[]): Promise<ViewWithHealth[]> =>
    (
      await viewsWithHealth(
        stores.states,
        listings.map((listing) => ({ listing })),
      )
    )
      .filter(isWanted)
      .sort(worstFirst);

  if (after === undefined) {
    const stored = (await readStored(stores.destinations, [...troubled])).map(({ listing }) => listing);
    const first = await viewsOf([...file, ...stored]);
    const destinations = first.slice(offset, offset + limit);
    if (first.length > offset + limit) return { destinations, nextCursor: String(offset + limit) };
    if (state === 'down' || state === 'paused') return { destinations, nextCursor: null };
    if (destinations.length === limit) return { destinations, nextCursor: '0.' };
    const rest = await others(limit - destinations.length);
    return { ...rest, destinations: [...destinations, ...rest.destinations].sort(worstFirst) };
  }
  return others(limit);

  async function others(count: number): Promise<Overview> {
    const page = await listStored(stores.destinations, { limit: count, cursor: after || undefined });
    const destinations = await viewsOf(page.listings.filter(({ id }) => !troubled.has(id)));
    return { destinations, nextCursor: page.nextCursor ? `0.${page.nextCursor}` : null };
  }
}

function worstFirst({ health: a, id }: ViewWithHealth, { health: b, id: other }: ViewWithHealth): number {
  const rank = ({ state }: Health): number => HEALTH_STATES.indexOf(state);
  return rank(a) - rank(b) || b.held - a.held || id.localeCompare(other);
}

function invalidCursor(): never {
  throw new InputError('invalid_query', 'cursor is not valid; pass the nextCursor of the previous page unchanged');
}
