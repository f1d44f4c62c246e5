import { LRUCache } from 'lru-cache';
import { HOUR, MINUTE, SECOND } from '../contract/duration.ts';
import type { DestinationEvent } from '../contract/events.ts';
import { ALL_PROJECTS, newTraceId, type Tenant } from '../contract/identities.ts';
import { clipStored } from '../contract/text.ts';
import { tenantKey } from '../platform/layout.ts';
import type {
  DestinationState,
  OwedDestinationEvent,
  RecentFailure,
  StateChange,
} from '../store/destination-states.ts';
import type { Stores } from '../store/stores.ts';
import { isHolding } from './admission.ts';
import { LONGEST_WAIT, startDrain } from './backlog.ts';
import type { Receipt } from './core/transport.ts';
import type { Listing } from './directory.ts';
import { delayAfter, type Retries } from './retries.ts';

/** One delivery, as the destination's health sees it. */
export interface Observation {
  readonly receipt: Receipt;
  readonly runId: string;
  readonly operation: string;
  readonly startedAt: number;
  readonly retries: Retries;
  readonly probe: boolean;
}

/** One instance's view of the destinations' states. It writes on a change of state, and otherwise once a minute. */
export interface Monitor {
  /** A few seconds old at most, and read after `since`. */
  stateOf(id: string, since?: number): Promise<DestinationState>;
  /** Records a delivery, and returns the state that follows from it. */
  observe(listing: Listing, observation: Observation): Promise<DestinationState>;
  /** Records that a worker asked for work, or got some. */
  touch(id: string, field: 'lastClaimAt' | 'lastDeliveredAt'): Promise<void>;
  noteProject(listing: Listing, tenant: Tenant): Promise<void>;
}

const MAX_AGE = 5 * SECOND;
const FAILURES_TO_BE_DOWN = 5;
const ERROR_BYTES = 300;
/** The deliveries a second from which a 429 starts halving, and where that ends. */
const PACE = { first: 20, least: 1 / 60 };

export function isThrottled({ whenDown }: Listing, { status }: Receipt): boolean {
  return whenDown === 'hold' && status === 429;
}

/** `onChange` hears, once, that a destination has gone down or come back. */
export function createMonitor(
  stores: Stores,
  onChange: (listing: Listing, state: DestinationState) => void = () => undefined,
): Monitor {
  const cache = new LRUCache<string, { readAt: number; state: Promise<DestinationState> }>({ max: 2000 });
  const projects = new LRUCache<string, true>({ max: 10_000, ttl: HOUR });

  function stateOf(id: string, since = 0): Promise<DestinationState> {
    const [known, readAt] = [cache.get(id), Date.now()];
    if (known && known.readAt > Math.max(since, readAt - MAX_AGE)) return known.state;
    const state = stores.states.get(id);
    cache.set(id, { readAt, state });
    state.catch(() => cache.delete(id));
    return state;
  }

  /** With `drainAt`, the backlog is looked at again. A change that another instance got to first gives nothing. */
  async function write(id: string, change: StateChange, drainAt?: number): Promise<DestinationState | undefined> {
    const readAt = Date.now();
    const state = await (drainAt === undefined
      ? stores.states.change(id, change)
      : startDrain(stores, id, drainAt, change));
    if (state) cache.set(id, { readAt, state: Promise.resolve(state) });
    else cache.delete(id);
    return state;
  }

  function eventOf(
    type: DestinationEvent['type'],
    { name: subject, tenant }: Listing,
    { operation }: Observation,
    { recentFailures: [last] }: DestinationState,
  ): OwedDestinationEvent | undefined {
    if (!stores.eventTypes.includes(type)) return undefined;
    return { name: newTraceId(), type, at: Date.now(), subject, data: { tenant, operation, lastError: last?.error } };
  }

  /** The destination answered, so it is not down, whatever it said. */
  async function answered(
    listing: Listing,
    state: DestinationState,
    change: StateChange | undefined,
    observation: Observation,
  ): Promise<void> {
    const now = Date.now();
    const set = { ...change?.set, failures: undefined, streakFrom: now };
    if (state.downAt !== undefined) {
      const up = {
        downAt: undefined,
        upAt: now,
        hurriedAt: now,
        probes: undefined,
        probeAt: undefined,
        probeAfter: undefined,
      };
      const condition = { text: 'attribute_exists(#downAt)' };
      const event = eventOf('stagewire.destination.up', listing, observation, state);
      const written = await write(listing.id, { ...change, set: { ...set, ...up }, event, condition }, now);
      if (written) onChange(listing, written);
    } else if (change || state.failures) await write(listing.id, { ...change, set });
  }

  async function failed(
    listing: Listing,
    state: DestinationState,
    failure: RecentFailure,
    observation: Observation,
  ): Promise<void> {
    const { retries, probe } = observation;
    const probeAfter = (probes: number): number =>
      failure.at + Math.min(LONGEST_WAIT, Math.max(SECOND, delayAfter(retries, probes)));
    if (state.downAt !== undefined) {
      const probes = (state.probes ?? 0) + 1;
      if (probe) await write(listing.id, { failure, set: { probes, probeAt: probeAfter(probes) } }, probeAfter(probes));
      else if (isNews(state.recentFailures[0]?.at)) await write(listing.id, { failure });
      return;
    }
    const counted = await write(listing.id, { failure, add: { failures: 1 } });
    if (!counted || counted.downAt !== undefined || !hasFailedEnough(counted)) return;
    const change = {
      set: { downAt: failure.at, probeAt: probeAfter(0) },
      event: eventOf('stagewire.destination.down', listing, observation, counted),
      condition: { text: 'attribute_not_exists(#downAt)' },
    };
    const down = await write(listing.id, change, change.event?.at);
    if (down) onChange(listing, down);
  }

  return {
    stateOf,

    async observe(listing, observation) {
      const { receipt, runId, startedAt, probe } = observation;
      const [state, at] = [await stateOf(listing.id), Date.now()];
      if (receipt.outcome === 'delivered') {
        const isDue = state.downAt !== undefined || isNews(state.lastDeliveredAt);
        await answered(listing, state, isDue ? { set: { lastDeliveredAt: at } } : undefined, observation);
        return stateOf(listing.id);
      }
      const failure = { at, runId, status: receipt.status, error: clipStored(receipt.error, ERROR_BYTES) };
      if (receipt.outcome === 'unavailable' && isThrottled(listing, receipt)) {
        // Deliveries that left together are refused together, and count as one.
        const pace = Math.max(PACE.least, (state.pace ?? Math.min(PACE.first, listing.rateLimit ?? PACE.first)) / 2);
        const set = { pace, slowedAt: at, slowUntil: at + Math.min(HOUR, receipt.retryAfterMs ?? SECOND) };
        await answered(listing, state, (state.slowedAt ?? 0) < startedAt ? { failure, set } : undefined, observation);
      } else if (receipt.outcome === 'unavailable' || (probe && receipt.status === undefined)) {
        await failed(listing, state, failure, { ...observation, probe: probe && isHolding(listing, state) });
      } else {
        const change = isNews(state.recentFailures[0]?.at) ? { failure } : undefined;
        if (receipt.status !== undefined) await answered(listing, state, change, observation);
        else if (change) await write(listing.id, change);
      }
      return stateOf(listing.id);
    },

    async touch(id, field) {
      if (isNews((await stateOf(id))[field])) await write(id, { set: { [field]: Date.now() } });
    },

    async noteProject({ id, tenant: owner }, tenant) {
      const key = `${id}${tenantKey(tenant)}`;
      if (owner?.projectId !== ALL_PROJECTS || projects.has(key)) return;
      await stores.states.addProject(id, tenant);
      projects.set(key, true);
    },
  };
}

function isNews(lastWrittenAt = 0): boolean {
  return Date.now() - lastWrittenAt >= MINUTE;
}

/** One invocation that an endpoint always refuses says nothing about the endpoint. */
function hasFailedEnough({ failures = 0, streakFrom = 0, recentFailures }: DestinationState): boolean {
  const streak = recentFailures.filter(({ at }) => at > streakFrom);
  return failures >= FAILURES_TO_BE_DOWN && new Set(streak.map(({ runId }) => runId)).size > 1;
}
