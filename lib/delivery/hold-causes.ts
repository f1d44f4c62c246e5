import type { Listing } from '../destinations/listing.ts';
import { readStored } from '../destinations/stored.ts';
import type { HoldUp } from '../runs/view.ts';
import type { Hold, HoldCause, Run } from '../workflow/run.ts';
import { isOpen } from '../workflow/run.ts';
import type { DeliveryStores } from './backend.ts';
import { isHolding } from './policy.ts';
import { isPullKey, timeOf } from './rows.ts';
import type { DestinationState } from './state.ts';

/**
 * Why each held stage of a run waits, by its operation. It is worked out now, since a stage is not written again when its
 * destination changes. Without the file's `listings`, a destination of the file is taken to hold its stages while down.
 */
export async function holdCauses(
  stores: DeliveryStores,
  run: Run,
  listings: readonly Listing[] = [],
): Promise<Map<string, HoldUp>> {
  const causes = run.stages
    .filter(isOpen)
    .flatMap(({ operation, held }) =>
      held ? causeOf(stores, listings, held).then((cause) => [operation, cause] as const) : [],
    );
  return new Map(await Promise.all(causes));
}

async function causeOf(
  { destinations, states }: DeliveryStores,
  listings: readonly Listing[],
  { destination, row }: Hold,
): Promise<HoldUp> {
  const known =
    listings.find(({ id }) => id === destination.id) ?? (await readStored(destinations, [destination.id]))[0]?.listing;
  const listing = known ?? ({ ...destination, whenDown: 'hold' } as Listing);
  const state = await states.get(listing);
  const cause = causeAt(listing, state, row);
  return { cause, error: cause === 'down' ? state.recentFailures[0]?.error : undefined };
}

function causeAt(listing: Listing, { pausedAt, flow }: DestinationState, row: string): HoldCause {
  const now = Date.now();
  if (pausedAt !== undefined) return 'paused';
  if (isPullKey(row)) return timeOf(row) > now ? 'backOff' : 'pull';
  if (isHolding(flow, listing)) return 'down';
  if (timeOf(row) > now) return 'backOff';
  if (flow.pace || (flow.quietUntil ?? 0) > now) return 'slowed';
  return listing.rateLimit === undefined ? 'turn' : 'rateLimit';
}
