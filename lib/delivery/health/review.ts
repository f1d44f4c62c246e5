import type { Listing } from '../../destinations/listing.ts';
import { isPulled } from '../../destinations/providers/capabilities.ts';
import { readStored } from '../../destinations/stored.ts';
import { publish } from '../../events/publish.ts';
import { inTurns } from '../../platform/turns.ts';
import type { DeliveryBackend } from '../backend.ts';
import { examine } from './health.ts';
import { ADDED_FOR, type Turning } from './watchlist.ts';

const AT_ONCE = 10;

/** Judges each watched destination, and publishes an event for one that has started or stopped failing. */
export async function reviewWatched(backend: DeliveryBackend, hasTime: () => boolean): Promise<void> {
  const watched = await backend.watchlist.list();
  await inTurns(AT_ONCE, watched, async ({ id }) => {
    if (hasTime()) await review(backend, id);
  });
}

async function review(backend: DeliveryBackend, id: string): Promise<void> {
  const { config, destinations, watchlist } = backend;
  const seen = await watchlist.get(id);
  if (!seen) return;
  const listing = config.listings.find((each) => each.id === id) ?? (await readStored(destinations, [id]))[0]?.listing;
  if (!listing) return watchlist.remove(seen);
  if (seen.last && !seen.isPublished) await announce(backend, listing, seen.last);

  const now = Date.now();
  const [{ failing, held = 0, setbacks = [] } = {}] = await examine(backend, [listing], true);
  const isFailing = failing !== undefined;
  if (isFailing !== (seen.last?.isFailing ?? false)) {
    const operation = setbacks[0]?.operation ?? listing.name;
    const data = { tenant: listing.tenant, operation, cause: failing?.cause, lastError: failing?.reason };
    const turning = { isFailing, at: now, data };
    if (await watchlist.turn(seen, turning)) await announce(backend, listing, turning);
  } else if (!isFailing && !(isPulled(listing) && held > 0) && now - seen.addedAt > ADDED_FOR) {
    await watchlist.remove(seen);
  }
}

async function announce(backend: DeliveryBackend, { id, name: subject }: Listing, turning: Turning): Promise<void> {
  const { isFailing, at, data } = turning;
  const type = isFailing ? 'stagewire.destination.failing' : 'stagewire.destination.working';
  backend.log[isFailing ? 'warn' : 'info'](`destination is ${isFailing ? 'failing' : 'working'}`, {
    destination: subject,
    ...data,
  });
  if (backend.eventTypes.includes(type))
    await publish(backend, [id], [{ name: `${type} ${at}`, type, at, subject, data }]);
  await backend.watchlist.published(id, turning);
}
