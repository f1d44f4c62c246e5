import { LRUCache } from 'lru-cache';
import { SECOND } from '../contract/duration.ts';
import { type DestinationAddress, type Destinations, storedDestinationId } from './store.ts';
import { CACHED_FOR, ownersFor, readStored, type StoredDestination } from './stored.ts';

export interface StoredDirectory {
  /** The project's destination, else its organisation's. */
  find(address: DestinationAddress, fresh?: boolean): Promise<StoredDestination | undefined>;
  get(id: string): Promise<StoredDestination | undefined>;
}

/** A stage without a destination is skipped for good, so "none" is not believed for long. */
const NONE_MAX_AGE = SECOND / 2;
const CACHE_BYTES = 16_000_000;
const ENTRY_BYTES = 1500;

type Entry = { readonly stored?: StoredDestination };

/** The table's destinations. A lookup is one call however many there are, and those at the same time share it. */
export function createStoredDirectory(destinations: Destinations): StoredDirectory {
  // A key is the ids to try, in order.
  const cache: LRUCache<string, Entry> = new LRUCache<string, Entry>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ stored }) => ENTRY_BYTES + 2 * (stored?.sealed.length ?? 0),
    ttl: CACHED_FOR,
    // By default the clock is cached until a timer fires, and Lambda freezes timers.
    ttlResolution: 0,
    ignoreFetchAbort: true,
    async fetchMethod(key, _stale, { options }) {
      const [stored] = await readStored(destinations, key.split(' '));
      if (!stored) options.ttl = NONE_MAX_AGE;
      else if (key !== stored.listing.id) cache.set(stored.listing.id, { stored });
      return { stored };
    },
  });
  async function firstOf(ids: readonly string[], forceRefresh = false): Promise<StoredDestination | undefined> {
    const key = ids.join(' ');
    // Where the first is known to exist, the others do not matter.
    const known = forceRefresh || cache.has(key) ? undefined : cache.get(ids[0] ?? key)?.stored;
    return known ?? (await cache.fetch(key, { forceRefresh }))?.stored;
  }
  return {
    find: ({ tenant, operation }, fresh) =>
      firstOf(
        ownersFor(tenant).map((owner) => storedDestinationId({ tenant: owner, operation })),
        fresh,
      ),
    get: (id) => firstOf([id]),
  };
}
