import { DAY } from '../contract/duration.ts';
import type { DestinationEvent } from '../contract/events.ts';
import type { Tenant } from '../contract/identities.ts';
import { destinationPartition } from '../destinations/store.ts';
import { INDEXES, ITEM_FORMAT, TTL_ATTRIBUTE, tenantFromKey, tenantKey } from '../platform/layout.ts';
import { type Attributes, type Expression, type Item, pagesOf, type Table } from '../platform/table.ts';

// What changes about a destination as deliveries go on. Many functions write it at once, so each sets only its own
// attributes, and none reads first.

export interface RecentFailure {
  readonly at: number;
  readonly runId: string;
  readonly status?: number;
  readonly error: string;
}

/** Times are Unix milliseconds. */
export interface StateFields {
  readonly pausedAt?: number;
  readonly downAt?: number;
  /** When it last became healthy. */
  readonly upAt?: number;
  readonly lastDeliveredAt?: number;
  readonly lastClaimAt?: number;
  /** Retryable failures in a row, since `streakFrom`. */
  readonly failures?: number;
  readonly streakFrom?: number;
  /** The probes that have failed, when the next may go, and the row after which to take it. */
  readonly probes?: number;
  readonly probeAt?: number;
  readonly probeAfter?: string;
  /** After a 429: nothing goes before `slowUntil`, and then `pace` deliveries a second. */
  readonly slowedAt?: number;
  readonly slowUntil?: number;
  readonly pace?: number;
  /** About how many rows its backlog has, and how many it has ever had. */
  readonly held?: number;
  readonly holds?: number;
  readonly oldestHeldAt?: number;
  /** Rows that were held before this need not wait for their time. */
  readonly hurriedAt?: number;
  /** The drain's next step, and when it is to be taken. */
  readonly step?: string;
  readonly drainAt?: number;
  /** Until when the rows that the drain has released will keep the rate limit busy. */
  readonly bookedUntil?: number;
  /** When the sweeper takes that step for lost. */
  readonly dueAt?: number;
}

export interface DestinationState extends StateFields {
  /** Newest first. */
  readonly recentFailures: readonly RecentFailure[];
  /** The events that the engine is yet to publish. Missing when there is none. */
  readonly events?: readonly OwedDestinationEvent[];
}

export interface OwedDestinationEvent extends Pick<DestinationEvent, 'type' | 'subject' | 'data'> {
  /** Unique, and made of letters and digits. */
  readonly name: string;
  readonly at: number;
}

export interface StateChange {
  readonly set?: StateFields;
  readonly add?: Partial<Record<'failures' | 'held' | 'holds', number>>;
  readonly failure?: RecentFailure;
  /** Only with a new step of the drain, which is what has it published. */
  readonly event?: OwedDestinationEvent;
  readonly published?: readonly OwedDestinationEvent[];
  /** Without one, the first change makes the item. */
  readonly condition?: Expression;
}

export interface DestinationStates {
  get(id: string): Promise<DestinationState>;
  getAll(ids: readonly string[]): Promise<DestinationState[]>;
  /** The state as written, or nothing if the condition failed. */
  change(id: string, change: StateChange): Promise<DestinationState | undefined>;
  /** The ids of the destinations that are down, or paused, by an index that lags a little. */
  troubled(how: 'down' | 'paused'): Promise<string[]>;
  /** The ids of those whose drain is overdue. */
  due(now: number): AsyncGenerator<string[]>;
  /** Books the next free moment of a rate limit, unless that is further off than `patienceMs`. `slowedAt` names a pace. */
  bookSlot(id: string, perSecond: number, patienceMs: number, slowedAt?: number): Promise<number | undefined>;
  /** An organisation's destination remembers the projects that it has served, to find their runs. */
  addProject(id: string, tenant: Tenant): Promise<void>;
  projects(id: string): Promise<Tenant[]>;
}

/** Their shard of the index of what is due. */
const DUE_SHARD = 'backlogs';
/** Not base64url, so no tenant has these keys. */
const OWNERS = { down: '#down', paused: '#paused' } as const;
const FAILURE_SLOTS = 10;
const EVENT = 'event_';
const PROJECT = 'state#project#';

export function createDestinationStates(table: Table): DestinationStates {
  const keyOf = (id: string, sk = 'state') => ({ pk: destinationPartition(id), sk });
  let slot = Math.floor(Math.random() * FAILURE_SLOTS);
  const idsOf = (items: Item[]): string[] => items.map(({ pk }) => pk.slice(destinationPartition('').length));

  return {
    get: async (id) => stateOf(await table.get(keyOf(id))),
    getAll: async (ids) => (await table.getAll(ids.map((id) => keyOf(id)))).map(stateOf),

    async change(id, { set = {}, add, failure, event, published = [], condition }) {
      const attributes: Attributes = { ...set, v: ITEM_FORMAT };
      if (failure) attributes[`f${slot++ % FAILURE_SLOTS}`] = JSON.stringify(failure);
      if (event) attributes[EVENT + event.name] = JSON.stringify(event);
      for (const { name } of published) attributes[EVENT + name] = undefined;
      if ('dueAt' in set) attributes.dueShard = set.dueAt === undefined ? undefined : DUE_SHARD;
      // Being down and being paused change apart from each other, so each has one of the two listing indexes.
      if ('downAt' in set) Object.assign(attributes, { owner: set.downAt && OWNERS.down, listed: id });
      if ('pausedAt' in set) Object.assign(attributes, { recording: set.pausedAt && OWNERS.paused, listed: id });
      const item = await table.update(keyOf(id), { set: attributes, add, condition, readBack: true });
      return item && stateOf(item);
    },

    async troubled(how) {
      const { name, partitionKey } = how === 'down' ? INDEXES.byOwner : INDEXES.byRecording;
      const where = { text: `#${partitionKey} = :owner`, values: { owner: OWNERS[how] } };
      return idsOf((await Array.fromAsync(pagesOf(table, { index: name, where }))).flat());
    },

    async *due(now) {
      const where = { text: '#dueShard = :shard AND #dueAt <= :now', values: { shard: DUE_SHARD, now } };
      for await (const items of pagesOf(table, { index: INDEXES.due.name, where, limit: 200 })) yield idsOf(items);
    },

    async bookSlot(id, perSecond, patienceMs, slowedAt) {
      // In microseconds. The interval is in the key, so that a new limit does not wait for the old one's bookings.
      const interval = Math.round(1_000_000 / perSecond);
      // A pace that grows keeps its key, or the bookings at its old and its new rate would go out side by side.
      const key = keyOf(id, `state#rate#${slowedAt === undefined ? interval : `slowed${slowedAt}`}`);
      const queueUp = async (): Promise<number | undefined> => {
        const values = { now: Date.now() * 1000, last: (Date.now() + patienceMs) * 1000 };
        const condition = { text: '#free BETWEEN :now AND :last', values };
        const item = await table.update(key, { set: {}, add: { free: interval }, condition, readBack: true });
        return item && (Number(item.free) - interval) / 1000;
      };
      const goFirst = async (): Promise<number | undefined> => {
        const now = Date.now();
        const item = { ...key, free: now * 1000 + interval, [TTL_ATTRIBUTE]: Math.ceil((now + DAY) / 1000) };
        return (await table.put(item, { text: 'NOT (#free >= :now)', values: { now: now * 1000 } })) ? now : undefined;
      };
      // Whoever went first instead has made a queue to join.
      return (await queueUp()) ?? (await goFirst()) ?? queueUp();
    },

    addProject: async (id, tenant) =>
      void (await table.put({ ...keyOf(id, PROJECT + tenantKey(tenant)), tenant: tenantKey(tenant) })),

    async projects(id) {
      const values = { pk: destinationPartition(id), prefix: PROJECT };
      const pages = pagesOf(table, { where: { text: '#pk = :pk AND begins_with(#sk, :prefix)', values } });
      return (await Array.fromAsync(pages)).flat().map(({ sk }) => tenantFromKey(sk.slice(PROJECT.length)));
    },
  };
}

function stateOf(item: Item | undefined): DestinationState {
  const failures = Array.from({ length: FAILURE_SLOTS }, (_, slot) => item?.[`f${slot}`] ?? []).flat();
  const recentFailures = failures.map((text): RecentFailure => JSON.parse(String(text))).sort((a, b) => b.at - a.at);
  const events = Object.entries(item ?? {})
    .filter(([name]) => name.startsWith(EVENT))
    .map(([, text]): OwedDestinationEvent => JSON.parse(String(text)));
  return { ...(item as StateFields | undefined), recentFailures, ...(events.length > 0 && { events }) };
}
