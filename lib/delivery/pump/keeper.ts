import { SECOND } from '../../contract/duration.ts';
import { newTraceId } from '../../contract/identities.ts';
import type { Listing } from '../../destinations/listing.ts';
import type { Flow, Observation } from '../policy.ts';
import { hasCalmed, step } from '../policy.ts';
import type { DeliveryRuntime } from '../runtime.ts';
import type { Heard, OwedDestinationEvent, RecentFailure, Stamps } from '../state.ts';

/** The one writer of a destination's flow. It keeps the flow in memory for its turn, and stores it now and then. */
export interface Keeper {
  readonly listing: Listing;
  readonly flow: Flow;
  readonly isPaused: boolean;
  /** The caller changes it as it acts on the roster's times. */
  readonly heard: { -readonly [Name in keyof Heard]: Heard[Name] };
  /** Reads what others write: a pause, and that the direct path has given the destination up. */
  refresh(listing: Listing): Promise<void>;
  observe(observation: Observation, about?: { operation: string; failures: RecentFailure[] }): void;
  /** Lets the destination go direct again, if it has been quick for long enough. */
  offerDirect(): void;
  /** When `save` is next worth a write. */
  readonly saveAt: number;
  /** Stores what has changed, and then publishes the events that are owed. */
  save(): Promise<void>;
}

export async function openKeeper(runtime: DeliveryRuntime, first: Listing, turnStartedAt: number): Promise<Keeper> {
  const { states, log } = runtime;
  let listing = first;
  let state = await states.get(listing);
  // The last pump may be frozen with its first write still to come, so the stored fence alone would not outrank it.
  const fence = Math.max(state.fence + 1, turnStartedAt);
  const heard = { ...state.heard };
  let { flow } = state;
  let [failures, owed]: [RecentFailure[], OwedDestinationEvent[]] = [[], []];
  let stamps: Stamps = {};
  let lastError = state.recentFailures[0]?.error;
  const snapshot = (): string => JSON.stringify([flow, heard]);
  let saved = { snapshot: snapshot(), breaker: flow.breaker.state, at: Date.now() };
  const hasNews = (): boolean =>
    snapshot() !== saved.snapshot || failures.length + owed.length + Object.keys(stamps).length > 0;

  function announce(isDown: boolean, operation: string): void {
    const { name: subject, tenant } = listing;
    if (isDown) log.warn('destination is down', { destination: subject, ...tenant, error: lastError });
    else log.info('destination is up', { destination: subject, ...tenant });
    const type = isDown ? 'stagewire.destination.down' : 'stagewire.destination.up';
    if (!runtime.eventTypes.includes(type)) return;
    owed.push({ name: newTraceId(), type, at: Date.now(), subject, data: { tenant, operation, lastError } });
  }

  async function store(): Promise<void> {
    const change = { set: stamps, pumped: { flow, heard, fence }, failures: [...failures], owed: [...owed] };
    const stored = { snapshot: snapshot(), breaker: flow.breaker.state, at: Date.now() };
    // Without a state, the destination has been deleted or purged, and owes nothing.
    state = (await states.change(listing, change)) ?? { ...state, events: [] };
    [saved, failures, owed] = [stored, failures.slice(change.failures.length), owed.slice(change.owed.length)];
    if (stamps === change.set) stamps = {};
  }

  return {
    heard,
    get listing() {
      return listing;
    },
    get flow() {
      return flow;
    },
    get isPaused() {
      return state.pausedAt !== undefined;
    },
    get saveAt() {
      if (state.events.length > 0 || flow.breaker.state !== saved.breaker) return 0;
      return hasNews() ? saved.at + SECOND : Number.POSITIVE_INFINITY;
    },

    async refresh(latest) {
      listing = latest;
      state = await states.get(listing);
    },

    observe(observation, about) {
      const [before, now] = [flow.breaker.state, Date.now()];
      flow = step(flow, observation, listing, now);
      failures.push(...(about?.failures ?? []));
      lastError = failures.at(-1)?.error ?? lastError;
      if (observation.kind === 'attempted' && observation.verdict === 'delivered')
        stamps = { ...stamps, lastDeliveredAt: now };
      if (flow.breaker.state !== before) announce(before === 'closed', about?.operation ?? listing.name);
    },

    offerDirect() {
      if (state.divertedAt !== undefined && hasCalmed(flow, state.divertedAt))
        stamps = { ...stamps, divertedAt: undefined };
    },

    async save() {
      if (hasNews()) await store();
      const { events } = state;
      if (events.length === 0) return;
      await (await import('../../events/publish.ts')).publish(runtime, [listing.id], events);
      state = (await states.change(listing, { published: events })) ?? { ...state, events: [] };
    },
  };
}
