import pLimit from 'p-limit';
import { DAY } from '../../contract/duration.ts';
import type { Listing } from '../../destinations/listing.ts';
import type { DeliveryStores } from '../backend.ts';
import { isPullKey, type Row, timeOf } from '../rows.ts';
import { setbacksAt } from '../served.ts';
import { shareOf } from '../shares.ts';
import type { DestinationState } from '../state.ts';
import type { HEALTH_STATES } from '../state-names.ts';
import { type Failing, judge } from './judge.ts';
import type { ListedSetback } from './setbacks.ts';

/** How far back failures count, and `recover` reaches by default. */
export const RECENT = DAY;

/** A destination's state as the API, the command line and the console show it. Times are ISO 8601. */
export interface Health {
  state: (typeof HEALTH_STATES)[number];
  since: string | null;
  /** Why it is failing. */
  cause?: Failing['cause'];
  /** Why it is failing or down, in words. */
  reason?: string;
  /** Only the operator can end the operator's pause. */
  pausedBy?: 'operator' | 'tenant';
  /** How many of its stages `recover` would retry by default. */
  failed: number;
  /** About how many stages wait in its backlog. */
  held: number;
  oldestHeldAt: string | null;
  lastDeliveredAt: string | null;
  /** When a worker last asked a pull destination for work. */
  lastClaimAt?: string;
  /** While it is down and holds its stages. */
  nextProbeAt?: string;
  /** The deliveries a second to which a 429 has slowed it. */
  slowedTo?: number;
  recentFailures: { at: string; runId: string; status?: number; error: string }[];
}

/** What is known of a destination, and what follows from it. */
export interface Examination {
  readonly state: DestinationState;
  readonly setbacks: readonly ListedSetback[];
  /** The head of its backlog. */
  readonly rows: readonly Row[];
  readonly held: number;
  readonly failing?: Failing;
}

/** The rows that are read to find the oldest. A row that backs off lies behind younger ones. */
const SAMPLED_ROWS = 25;
const FAILURES_SHOWN = 10;

/** In the order of the listings. With `briefly`, it reads only as many setbacks as the verdict needs. */
export async function examine(
  stores: DeliveryStores,
  listings: readonly Listing[],
  briefly = false,
): Promise<Examination[]> {
  const shares = [...new Set(listings.map(shareOf))];
  const [states, rosters] = await Promise.all([stores.states.getAll(listings), stores.rosters.getAll(shares)]);
  const counts = new Map(rosters.flatMap(({ entries }) => [...entries]));
  return pLimit(20).map(listings, async (listing, index) => {
    const [state, counted, now] = [states[index] as DestinationState, counts.get(listing.id)?.held, Date.now()];
    const rows = counted === undefined ? [] : await stores.backlog.read(listing.id, { limit: SAMPLED_ROWS });
    const held = rows.length < SAMPLED_ROWS ? rows.length : Math.max(rows.length, counted ?? 0);
    const [oldest] = rows.filter(({ key }) => isPullKey(key)).sort((a, b) => timeOf(a.key) - timeOf(b.key));
    const since = Math.max(oldest ? timeOf(oldest.key) : 0, state.upAt ?? 0);
    const unclaimed = oldest && state.pausedAt === undefined ? { since, deadline: oldest.deadline ?? now } : undefined;
    const setbacks: ListedSetback[] = [];
    let cursor: string | undefined;
    do {
      const page = await setbacksAt(stores, listing, { since: now - RECENT, cursor, limit: briefly ? 100 : undefined });
      setbacks.push(...page.rows);
      cursor = page.nextCursor;
    } while (cursor && !(briefly && setbacks.length > 0));
    return { state, setbacks, rows, held, failing: judge({ state, setbacks, unclaimed }, now) };
  });
}

export async function healthOf(stores: DeliveryStores, listings: readonly Listing[]): Promise<Health[]> {
  return (await examine(stores, listings)).map(describe);
}

const iso = (time?: number): string | undefined => (time ? new Date(time).toISOString() : undefined);

function describe(examination: Examination): Health {
  const { state, setbacks, rows, held } = examination;
  const { breaker, pace } = state.flow;
  const failures = setbacks.filter(({ cause }) => cause !== 'silent');
  // A stage's outcome stands for the attempts that led to it.
  const ended = new Set(failures.map(({ runId }) => runId));
  const recentFailures = [
    ...failures.slice(0, FAILURES_SHOWN),
    ...state.recentFailures.filter(({ runId }) => !ended.has(runId)),
  ]
    .sort((a, b) => b.at - a.at)
    .slice(0, FAILURES_SHOWN);
  return {
    ...conditionOf(examination),
    failed: setbacks.filter(({ recoverable }) => recoverable).length,
    held,
    oldestHeldAt: (held > 0 && iso(Math.min(...rows.map(({ key, heldAt }) => Math.min(heldAt, timeOf(key)))))) || null,
    lastDeliveredAt: iso(state.lastDeliveredAt) ?? null,
    lastClaimAt: iso(state.lastClaimAt),
    nextProbeAt:
      held > 0 && breaker.state === 'open' && state.pausedAt === undefined ? iso(breaker.probeAt) : undefined,
    slowedTo: pace?.perSecond,
    recentFailures: recentFailures.map(({ at, runId, status, error }) => ({
      at: new Date(at).toISOString(),
      runId,
      status,
      error,
    })),
  };
}

function conditionOf({
  state,
  failing,
}: Examination): Pick<Health, 'state' | 'since' | 'cause' | 'reason' | 'pausedBy'> {
  const {
    pausedAt,
    lockedAt,
    upAt = 0,
    flow: { breaker },
    recentFailures,
  } = state;
  if (pausedAt !== undefined)
    return { state: 'paused', since: iso(pausedAt) ?? null, pausedBy: lockedAt ? 'operator' : 'tenant' };
  if (breaker.state === 'open')
    return { state: 'down', since: iso(breaker.since) ?? null, reason: recentFailures[0]?.error };
  if (failing)
    return { state: 'failing', since: iso(failing.since) ?? null, cause: failing.cause, reason: failing.reason };
  return { state: 'healthy', since: iso(Math.max(upAt, breaker.since ?? 0)) ?? null };
}
