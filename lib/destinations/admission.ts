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

/** Whether a delivery may go. It makes no call unless a rate applies. */
export async function admit(
  states: DestinationStates,
  listing: Listing,
  state: DestinationState,
  release: Release | undefined,
): Promise<Admission> {
  const now = Date.now();
  if (state.pausedAt !== undefined) return { hold: 'paused' };
  if (isHolding(listing, state) && !release?.probe) return { hold: 'down' };
  if ((state.slowUntil ?? 0) > now) return { hold: 'slowed' };
  const rate = rateOf(listing, state);
  if (rate === undefined) return { at: now };
  const at = await states.bookSlot(listing.id, rate, release ? PATIENCE.released : PATIENCE.fresh);
  return at === undefined ? { hold: rate === listing.rateLimit ? 'rateLimit' : 'slowed' } : { at };
}
