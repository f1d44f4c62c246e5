import { SECOND } from '../contract/duration.ts';
import { type Backlog, pastRow, type Row } from '../store/backlog.ts';
import type { DestinationState, StateFields } from '../store/destination-states.ts';
import { isHolding, rateOf } from './admission.ts';
import { earliestMove, isPulled, LEAD, LONGEST_WAIT } from './backlog.ts';
import type { Listing } from './directory.ts';

/** What one step of a drain does. */
export interface DrainPlan {
  /** The rows to release. */
  readonly rows: readonly Row[];
  readonly probe?: true;
  readonly set: StateFields;
  /** When the next step is due. Without one, the drain ends. */
  readonly nextAt?: number;
  /** Where the next step goes on, when more rows are ready. */
  readonly after?: string;
  /** Present when the plan rests on no row having been added since its read: what then also holds. */
  readonly sawAll?: StateFields;
}

interface Situation {
  readonly id: string;
  /** Missing once the destination is deleted: all its rows are released, and the forwarder fails their stages. */
  readonly listing?: Listing;
  readonly state: DestinationState;
  readonly after?: string;
  readonly now: number;
  readonly repairAfterMs: number;
}

const ROWS_PER_STEP = 100;
/** Under a rate limit, a step releases this much work. */
const BOOKING = 3 * SECOND;
/** A probe that has not reported by its timeout and this long is taken for lost. */
const PROBE_GRACE = 15 * SECOND;
/** A pace grows by this factor with each step, once it has met no 429 for a while. */
const [GROWTH, CALM] = [1.25, 5 * SECOND];

const EMPTY: DrainPlan = {
  rows: [],
  set: {},
  sawAll: { held: 0, oldestHeldAt: undefined, hurriedAt: undefined, pace: undefined },
};

export async function planDrain(backlog: Backlog, situation: Situation): Promise<DrainPlan> {
  const { id, listing, state, now } = situation;
  if (!listing && (state.downAt ?? state.pausedAt) !== undefined) {
    return { rows: [], set: { downAt: undefined, pausedAt: undefined, failures: undefined }, nextAt: now };
  }
  const movesAt = listing ? earliestMove(listing, state, now) : now;
  if (listing && isPulled(listing) && state.pausedAt === undefined) {
    // Rows from before it became a pull destination go round once more, to where workers look.
    const rows = await backlog.read(id, { limit: ROWS_PER_STEP, pull: false });
    if (rows.length > 0) return { rows, set: {}, nextAt: now + SECOND };
  }
  if (movesAt > now) {
    const [oldest] = await backlog.read(id, { limit: 1, pull: true });
    return oldest
      ? { rows: [], set: { oldestHeldAt: oldest.heldAt }, nextAt: Math.min(movesAt, now + LONGEST_WAIT) }
      : EMPTY;
  }
  return listing && isHolding(listing, state)
    ? planProbe(backlog, situation, listing)
    : planRelease(backlog, situation);
}

/** Each probe takes the next stage, so that one which is always refused cannot keep its destination down. */
async function planProbe(
  backlog: Backlog,
  { id, state, now, repairAfterMs }: Situation,
  { timeoutMs }: Listing,
): Promise<DrainPlan> {
  const firstAfter = async (after?: string): Promise<Row | undefined> =>
    (await backlog.read(id, { after, limit: 1, pull: true }))[0];
  const row = (state.probeAfter && (await firstAfter(state.probeAfter))) || (await firstAfter());
  if (!row) return EMPTY;
  const probeAt = now + timeoutMs + Math.min(PROBE_GRACE, repairAfterMs);
  return { rows: [row], probe: true, set: { probeAt, probeAfter: pastRow(row) }, nextAt: probeAt };
}

async function planRelease(backlog: Backlog, { id, listing, state, after, now }: Situation): Promise<DrainPlan> {
  const page = await backlog.read(id, { after, limit: ROWS_PER_STEP + 1, pull: true });
  if (page.length === 0 && after === undefined) return EMPTY;
  const rate = listing && rateOf(listing, state);
  const room = rate === undefined ? ROWS_PER_STEP : Math.min(ROWS_PER_STEP, Math.ceil((rate * BOOKING) / SECOND));
  const bookedFrom = Math.max(now, state.bookedUntil ?? 0);

  const isReady = ({ time, heldAt }: Row): boolean => !listing || time <= now || heldAt <= (state.hurriedAt ?? 0);
  const ready = page.filter(isReady);
  const rows = ready.slice(0, room);
  const left = page.filter((row) => !rows.includes(row));
  const isLastPage = page.length <= ROWS_PER_STEP;
  const bookedUntil = rate === undefined ? undefined : Math.round(bookedFrom + (rows.length * SECOND) / rate);
  const isCalm = state.pace !== undefined && rows.length > 0 && now - (state.slowedAt ?? 0) > CALM;
  const set: StateFields = {
    bookedUntil,
    ...(isCalm && { pace: (state.pace ?? 0) * GROWTH }),
    ...(left[0] && { oldestHeldAt: left[0].heldAt }),
  };

  // Hurried rows can lie anywhere among those that still wait.
  if (ready.length > room || (!isLastPage && (state.hurriedAt !== undefined || left.every(isReady)))) {
    const last = ready.length > room ? rows.at(-1) : page.at(-1);
    return { rows, set, after: last?.key, nextAt: Math.min(now + LONGEST_WAIT, (bookedUntil ?? now) - LEAD) };
  }
  // Rows behind the cursor, and those just released, are looked at again from the start.
  if (after !== undefined) return { rows, set: { ...set, hurriedAt: undefined }, nextAt: now + SECOND };
  const nextAt = rows.length > 0 ? now + SECOND : Math.min(now + LONGEST_WAIT, left[0]?.time ?? now);
  return { rows, set: { ...set, hurriedAt: undefined }, nextAt, sawAll: isLastPage ? { held: page.length } : {} };
}
