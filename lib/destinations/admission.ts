import { SECOND } from '../contract/duration.ts';
import type { Release } from '../contract/messages.ts';
import type { DestinationState, DestinationStates } from '../store/destination-states.ts';
import type { HoldCause } from '../workflow/run.ts';
import type { Listing } from './directory.ts';

/** A delivery goes at a moment that is near, or its stage is held. */
export type Admission = { readonly at: number } | { readonly hold: HoldCause };

/**
 * How long a delivery waits in its function for a turn under a rate limit. The drain keeps the limit booked further
 * ahead than a newcomer will wait, so that a backlog is not overtaken.
 */
const PATIENCE = { fresh: SECOND, released: 10 * SECOND };

export function isHolding({ whenDown }: Listing, { downAt }: DestinationState): boolean {
  return whenDown === 'hold' && downAt !== undefined;
}

/** The deliveries a second that a destination takes: its own limit, or less after a 429. */
export function rateOf({ rateLimit }: Listing, { pace }: DestinationState): number | undefined {
  return rateLimit === undefined ? pace : Math.min(rateLimit, pace ?? rateLimit);
}

function stoppedBy(listing: Listing, state: DestinationState, release: Release | undefined): HoldCause | undefined {
  if (state.pausedAt !== undefined) return 'paused';
  if (isHolding(listing, state) && !release?.probe) return 'down';
  return (state.slowUntil ?? 0) > Date.now() ? 'slowed' : undefined;
}

/**
 * Why a delivery that has waited for its turn must not go after all. A turn from before a 429 is at the pace that was
 * refused, and its own 429 would halve the new pace again.
 */
export function turnLostTo(
  listing: Listing,
  { admitted, latest }: Record<'admitted' | 'latest', DestinationState>,
  release: Release | undefined,
): HoldCause | undefined {
  return stoppedBy(listing, latest, release) ?? (latest.slowedAt === admitted.slowedAt ? undefined : 'slowed');
}

/** Whether a delivery may go. It makes no call unless a rate applies. */
export async function admit(
  states: DestinationStates,
  listing: Listing,
  state: DestinationState,
  release: Release | undefined,
): Promise<Admission> {
  const now = Date.now();
  const hold = stoppedBy(listing, state, release);
  if (hold) return { hold };
  const rate = rateOf(listing, state);
  if (rate === undefined) return { at: now };
  const slowedAt = state.pace === undefined ? undefined : state.slowedAt;
  const at = await states.bookSlot(listing.id, rate, release ? PATIENCE.released : PATIENCE.fresh, slowedAt);
  return at === undefined ? { hold: rate === listing.rateLimit ? 'rateLimit' : 'slowed' } : { at };
}
