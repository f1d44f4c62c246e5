import pLimit from 'p-limit';
import { allOrFirstError } from '../contract/concurrency.ts';
import { MINUTE, SECOND } from '../contract/duration.ts';
import { newNonce } from '../contract/identities.ts';
import { type Drain, drainText } from '../contract/messages.ts';
import type { Outgoing } from '../platform/queues.ts';
import type { Waiting } from '../store/backlog.ts';
import type { DestinationState, StateChange, StateFields } from '../store/destination-states.ts';
import type { Stores } from '../store/stores.ts';
import { isHolding } from './admission.ts';
import type { Listing } from './directory.ts';

// Stages enter and leave a backlog here. While it has rows, one message to the engine stands for all of them: the
// drain's next step. That step is stored before it is sent, so the sweeper can make up for a lost one.

/** Even a backlog that cannot move is looked at this often, in case a deployment has changed its destination. */
export const LONGEST_WAIT = 5 * MINUTE;

/** Under a rate limit, the next rows are released this long before the last have gone, so that no slot stays empty. */
export const LEAD = 3 * SECOND;

const DELETES_AT_ONCE = 10;

/** Puts a stage in a backlog, and sees to it that the drain comes for it. Returns its row's key. */
export async function addToBacklog(
  stores: Stores,
  listing: Listing,
  waiting: Waiting,
  { id, deadline }: { id: string; deadline: number },
): Promise<string> {
  const key = await stores.backlog.put(listing.id, waiting, { id, deadline, pull: isPulled(listing) });
  const state = await stores.states.change(listing.id, { add: { held: 1, holds: 1 } });
  if (!state) return key;
  const now = Date.now();
  const at = Math.min(earliestMove(listing, state, Math.max(now, waiting.time)), now + LONGEST_WAIT);
  // SQS counts waits in whole seconds, so a step that is only a little later will do.
  if (at + SECOND < (state.drainAt ?? Number.POSITIVE_INFINITY)) {
    const condition = { text: 'NOT (#drainAt <= :at)', values: { at: at + SECOND } };
    await startDrain(stores, listing.id, at, {
      set: { oldestHeldAt: state.oldestHeldAt ?? waiting.heldAt },
      condition,
    });
  }
  return key;
}

export function isPulled({ provider }: Listing): boolean {
  return provider === 'pull';
}

/** When the drain can next release a row whose own time is `time`. */
export function earliestMove(listing: Listing, state: DestinationState, time: number): number {
  if (state.pausedAt !== undefined || isPulled(listing)) return Number.POSITIVE_INFINITY;
  const own = isHolding(listing, state) ? (state.probeAt ?? 0) : Math.max(time, (state.bookedUntil ?? 0) - LEAD);
  return Math.max(own, state.slowUntil ?? 0);
}

/** Deletes rows, and takes only those that it did delete off the count, because the others will be met again. */
export async function removeFromBacklog({ backlog, states }: Stores, id: string, ...keys: string[]): Promise<void> {
  const inTurn = pLimit(DELETES_AT_ONCE);
  let removed = 0;
  const remove = async (key: string): Promise<void> => {
    if (await backlog.remove(id, key)) removed++;
  };
  try {
    await allOrFirstError(keys.map((key) => inTurn(remove, key)));
  } finally {
    const condition = { text: '#held >= :removed', values: { removed } };
    if (removed > 0) await states.change(id, { add: { held: -removed }, condition });
  }
}

/** The attributes that make a new step the drain's next, in place of any other. */
export function nextStep({ repairAfterMs }: Stores, at: number): StateFields {
  const drainAt = Math.max(at, Date.now());
  return { step: newNonce(), drainAt, dueAt: drainAt + repairAfterMs };
}

/** A step has a group of its own, so that one which waits does not hold up the one that replaces it. */
export function drainMessage(drain: Omit<Drain, 'kind'>): Outgoing {
  return { body: drainText(drain), group: `drain.${drain.destination}.${drain.step ?? 'repair'}` };
}

/** Makes a change to a destination's state, and has its backlog looked at from `at`. */
export async function startDrain(
  stores: Stores,
  destination: string,
  at: number,
  change: StateChange = {},
): Promise<DestinationState | undefined> {
  const next = nextStep(stores, at);
  const state = await stores.states.change(destination, { ...change, set: { ...change.set, ...next } });
  if (state) await stores.queues.send(stores.queues.workflows, drainMessage({ destination, step: next.step }));
  return state;
}
