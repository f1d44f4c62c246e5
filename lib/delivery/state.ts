import { LRUCache } from 'lru-cache';
import { MINUTE, SECOND } from '../contract/duration.ts';
import type { DestinationEvent } from '../contract/events.ts';
import { clipStored } from '../contract/text.ts';
import type { Receipt } from '../destinations/core/transport.ts';
import type { Listing } from '../destinations/listing.ts';
import type { Destinations } from '../destinations/store.ts';
import { destinationPartition } from '../destinations/store.ts';
import { readStored } from '../destinations/stored.ts';
import { INDEXES, ITEM_FORMAT } from '../platform/layout.ts';
import type { Attributes, Item, Key, Table } from '../platform/table.ts';
import { pagesOf } from '../platform/table.ts';
import type { Breaker, Flow } from './policy.ts';
import { CLEAN_FLOW } from './policy.ts';
import type { Notice } from './rosters.ts';

// What changes about a destination as deliveries go on, in one item. Each attribute has one kind of writer: the API
// pauses, the direct path diverts, and the pump keeps the flow. The item names the life of the destination that it
// belongs to, so a destination that is set again starts clean, and a write after a purge fails.

export interface RecentFailure {
  readonly at: number;
  readonly runId: string;
  readonly status?: number;
  readonly error: string;
}

/** Unix milliseconds. */
export interface Stamps {
  readonly pausedAt?: number;
  /** Set while the pause is the operator's, which a tenant cannot end. */
  readonly lockedAt?: number;
  /** When its last pause ended. */
  readonly upAt?: number;
  /** The direct path has found it slow or failing. Its stages go to the pump until that removes this. */
  readonly divertedAt?: number;
  readonly lastDeliveredAt?: number;
  readonly lastClaimAt?: number;
  readonly lastResolvedAt?: number;
  /** A worker's last result, failure or heartbeat. */
  readonly lastHeardAt?: number;
}

/** These are written once in each minute of the clock. So the minute that one names is exact, and its seconds are not. */
export type MinuteStamp = 'lastDeliveredAt' | 'lastClaimAt' | 'lastResolvedAt' | 'lastHeardAt';

export function minuteOf(time = 0): number {
  return Math.floor(time / MINUTE);
}

/** What the pump has last acted on, of the times in its roster. */
export type Heard = Pick<Notice, 'hurryAt' | 'sortAt' | 'throttledUntil'>;

export interface DestinationState extends Stamps {
  readonly flow: Flow;
  readonly heard: Heard;
  /** It rises with each pump that writes the flow. */
  readonly fence: number;
  /** Newest first. */
  readonly recentFailures: readonly RecentFailure[];
  /** The events that the pump is yet to publish. */
  readonly events: readonly OwedDestinationEvent[];
}

export interface OwedDestinationEvent extends Pick<DestinationEvent, 'type' | 'subject' | 'data'> {
  /** Unique, and made of letters and digits. */
  readonly name: string;
  readonly at: number;
}

export interface StateChange {
  readonly set?: Stamps;
  /** Refused once a pump with a higher fence has written. */
  readonly pumped?: Pick<DestinationState, 'flow' | 'heard' | 'fence'>;
  /** Refused while the operator has paused it. */
  readonly unlessLocked?: boolean;
  readonly failures?: readonly RecentFailure[];
  readonly owed?: readonly OwedDestinationEvent[];
  readonly published?: readonly OwedDestinationEvent[];
}

export interface DestinationStates {
  get(listing: Listing): Promise<DestinationState>;
  getAll(listings: readonly Listing[]): Promise<DestinationState[]>;
  /** Up to five seconds old. It serves to choose a path, and never to judge a destination. */
  recent(listing: Listing): Promise<DestinationState>;
  /** Gives a new destination its item. */
  begin(listing: Listing): Promise<void>;
  /** The state as written, or nothing if the destination's life is over or the fence is too low. */
  change(listing: Listing, change: StateChange): Promise<DestinationState | undefined>;
  /** Writes the present time, unless the stamps are of this minute. */
  touch(listing: Listing, ...stamps: MinuteStamp[]): Promise<void>;
  /** Deletes the item of a destination that no longer exists, unless it was set again after `before`. */
  end(id: string, before: number): Promise<void>;
  /** Drops the recent failures of these runs, whose errors may quote their data. */
  forget(id: string, runIds: readonly string[]): Promise<void>;
  /** The ids of the destinations that are down, or paused, by an index that lags a little. */
  troubled(how: 'down' | 'paused'): Promise<string[]>;
}

const MAX_AGE = 5 * SECOND;
/** Not base64url, so no tenant has these keys. */
const OWNERS = { down: '#down', paused: '#paused' } as const;
const FAILURE_SLOTS = 10;
const ERROR_BYTES = 300;
const EVENT = 'event_';

export function stateKey(id: string, sk = 'state'): Key {
  return { pk: destinationPartition(id), sk };
}

export function failureOf(receipt: Receipt, runId: string, at: number): RecentFailure[] {
  return 'error' in receipt
    ? [{ at, runId, status: receipt.status, error: clipStored(receipt.error, ERROR_BYTES) }]
    : [];
}

export function createDestinationStates(table: Table, destinations: Destinations): DestinationStates {
  let slot = Math.floor(Math.random() * FAILURE_SLOTS);
  const get = async (listing: Listing): Promise<DestinationState> =>
    stateOf(await table.get(stateKey(listing.id)), listing);
  const nameOf = (listing: Listing): string => `${listing.id} ${lifeOf(listing)}`;
  const cache = new LRUCache<string, DestinationState, Listing>({
    max: 2000,
    ttl: MAX_AGE,
    // By default the clock is cached until a timer fires, and Lambda freezes timers.
    ttlResolution: 0,
    ignoreFetchAbort: true,
    fetchMethod: (_name, _stale, { context }) => get(context),
  });
  const recent = (listing: Listing): Promise<DestinationState> =>
    cache.forceFetch(nameOf(listing), { context: listing });

  async function lives(listing: Listing): Promise<boolean> {
    const [stored] = await readStored(destinations, [listing.id]);
    return stored?.listing.createdAt === lifeOf(listing);
  }

  async function begin(listing: Listing): Promise<void> {
    const life = lifeOf(listing);
    await table.put({ ...stateKey(listing.id), life }, { text: 'NOT (#life >= :life)', values: { life } });
  }

  /** For a destination without its item, or with one of 0.2.0. A purge may be under way, so it looks again afterwards. */
  async function adopt(listing: Listing): Promise<boolean> {
    const [key, life] = [stateKey(listing.id), lifeOf(listing)];
    const item = await table.get(key);
    if (Number(item?.life) >= life) return item?.life === life;
    if (!(await lives(listing))) return false;
    const condition = { text: 'attribute_exists(#pk) AND attribute_not_exists(#life)' };
    await (item && isOf(item, listing) ? table.update(key, { set: { life }, condition }) : begin(listing));
    if (await lives(listing)) return true;
    await table.remove(key, { text: '#life = :life', values: { life } });
    return false;
  }

  async function change(listing: Listing, given: StateChange): Promise<DestinationState | undefined> {
    const { set: stamps = {}, pumped, failures = [], owed = [], published = [] } = given;
    const { id, tenant } = listing;
    const set: Attributes = { ...stamps, life: lifeOf(listing), v: ITEM_FORMAT };
    for (const failure of failures.slice(-FAILURE_SLOTS)) set[`f${slot++ % FAILURE_SLOTS}`] = JSON.stringify(failure);
    for (const event of owed) set[EVENT + event.name] = JSON.stringify(event);
    for (const { name } of published) set[EVENT + name] = undefined;
    // Being down and being paused change apart from each other, so each has one of the two listing indexes.
    if ('pausedAt' in stamps) Object.assign(set, { recording: stamps.pausedAt && OWNERS.paused, listed: id });
    if (pumped) {
      const { flow, heard, fence } = pumped;
      const owner = flow.breaker.state === 'open' ? OWNERS.down : undefined;
      Object.assign(set, { flow: JSON.stringify(flow), heard: JSON.stringify(heard), fence, owner, listed: id });
    }
    // A destination of the file has one life, and nothing purges it.
    const tests = [tenant ? '#life = :life' : 'NOT (#life > :life)', ...(pumped ? ['NOT (#fence > :fence)'] : [])];
    if (given.unlessLocked) tests.push('attribute_not_exists(#lockedAt)');
    const condition = { text: tests.join(' AND '), values: set };
    const write = (): Promise<Item | undefined> => table.update(stateKey(id), { set, condition, readBack: true });
    const item = (await write()) ?? (tenant && (await adopt(listing)) ? await write() : undefined);
    const state = item && stateOf(item, listing);
    if (state) cache.set(nameOf(listing), state);
    return state;
  }

  return {
    get,
    recent,
    begin,
    change,

    async getAll(listings) {
      const items = await table.getAll(listings.map(({ id }) => stateKey(id)));
      return listings.map((listing, index) => stateOf(items[index], listing));
    },

    async touch(listing, ...stamps) {
      const now = Date.now();
      const isCurrent = (state?: Stamps): boolean => stamps.every((name) => minuteOf(state?.[name]) >= minuteOf(now));
      if (isCurrent(cache.peek(nameOf(listing), { allowStale: true }))) return;
      const state = await recent(listing);
      if (isCurrent(state) || isCurrent(cache.peek(nameOf(listing)))) return;
      const set = Object.fromEntries(stamps.map((name) => [name, now]));
      // So that the rest of a batch does not write it too.
      cache.set(nameOf(listing), { ...state, ...set }, { noUpdateTTL: true });
      await change(listing, { set }).catch((error: unknown) => {
        cache.delete(nameOf(listing));
        throw error;
      });
    },

    end: async (id, before) =>
      void (await table.remove(stateKey(id), { text: 'NOT (#life > :before)', values: { before } })),

    async forget(id, runIds) {
      for (const [name, text] of Object.entries((await table.get(stateKey(id))) ?? {})) {
        if (!/^f\d$/.test(name) || !runIds.includes(JSON.parse(String(text)).runId)) continue;
        await table.update(stateKey(id), {
          set: { [name]: undefined },
          condition: { text: `#${name} = :text`, values: { text } },
        });
      }
    },

    async troubled(how) {
      const { name, partitionKey } = how === 'down' ? INDEXES.byOwner : INDEXES.byRecording;
      const where = { text: `#${partitionKey} = :owner`, values: { owner: OWNERS[how] } };
      return (await Array.fromAsync(pagesOf(table, { index: name, where }))).flat().map(({ listed }) => String(listed));
    },
  };
}

function lifeOf({ createdAt = 0 }: Listing): number {
  return createdAt;
}

/** An item of 0.2.0 names no life. If it was paused or down before the destination was set, it is an earlier one's. */
function isOf({ life, pausedAt, downAt }: Item, listing: Listing): boolean {
  if (life !== undefined) return life === lifeOf(listing);
  return [pausedAt, downAt].every((time) => time === undefined || Number(time) >= lifeOf(listing));
}

function stateOf(found: Item | undefined, listing: Listing): DestinationState {
  const item: Attributes = found && isOf(found, listing) ? found : {};
  const parsed = <T>(pattern: RegExp): T[] =>
    Object.entries(item).flatMap(([name, text]) => (pattern.test(name) ? JSON.parse(String(text)) : []));
  const { pausedAt, lockedAt, upAt, divertedAt, lastDeliveredAt, lastClaimAt, lastResolvedAt, lastHeardAt } =
    item as Stamps;
  return {
    ...{ pausedAt, lockedAt, upAt, divertedAt, lastDeliveredAt, lastClaimAt, lastResolvedAt, lastHeardAt },
    flow: parsed<Flow>(/^flow$/)[0] ?? flowOfFields(item),
    heard: parsed<Heard>(/^heard$/)[0] ?? {},
    fence: Number(item.fence ?? 0),
    recentFailures: parsed<RecentFailure>(/^f\d$/).sort((a, b) => b.at - a.at),
    events: parsed<OwedDestinationEvent>(new RegExp(`^${EVENT}`)),
  };
}

/** 0.2.0 kept these as attributes of their own. */
function flowOfFields(item: Attributes): Flow {
  const { downAt, probes = 0, probeAt = 0, slowUntil } = item as Record<string, number | undefined>;
  const breaker: Breaker =
    downAt === undefined ? CLEAN_FLOW.breaker : { state: 'open', since: downAt, probes, probeAt };
  return { breaker, quietUntil: slowUntil };
}
