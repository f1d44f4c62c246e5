import { LRUCache } from 'lru-cache';
import { MINUTE } from '../../contract/duration.ts';
import { INDEXES } from '../../platform/layout.ts';
import { type Item, pagesOf, type Table } from '../../platform/table.ts';
import { stateKey } from '../state.ts';

// The destinations that are failing, or may come to be. The sweeper judges each of them once a minute, so that a change is
// published although nobody asks.

/** A start or an end of failing, which is stored before its event is published. */
export interface Turning {
  readonly isFailing: boolean;
  readonly at: number;
  readonly data: object;
}

export interface Watched {
  readonly id: string;
  readonly addedAt: number;
  readonly last?: Turning;
  readonly isPublished: boolean;
}

export interface Watchlist {
  add(id: string): Promise<void>;
  /** By an index that lags a little. */
  list(): Promise<{ id: string; isFailing: boolean }[]>;
  get(id: string): Promise<Watched | undefined>;
  /** False if another sweep has turned it since. */
  turn(seen: Watched, turning: Turning): Promise<boolean>;
  published(id: string, turning: Turning): Promise<void>;
  /** Takes it off, unless it was added again since. */
  remove(seen: Watched): Promise<void>;
}

/** An instance adds a destination at most this often, so one stays listed for longer than that. */
export const ADDED_FOR = MINUTE;
const OWNER = '#watched';

export function createWatchlist(table: Table): Watchlist {
  const keyOf = (id: string) => stateKey(id, 'state#watch');
  const added = new LRUCache<string, true>({ max: 10_000, ttl: ADDED_FOR / 2, ttlResolution: 0 });
  const isAt = (turning?: Turning) =>
    turning
      ? { text: '#head = :head', values: { head: JSON.stringify(turning) } }
      : { text: 'attribute_exists(#pk) AND attribute_not_exists(#head)' };
  const lastOf = ({ head }: Item): Turning | undefined => head && JSON.parse(String(head));
  return {
    async add(id) {
      if (added.has(id)) return;
      await table.update(keyOf(id), { set: { owner: OWNER, listed: id, addedAt: Date.now() } });
      added.set(id, true);
    },

    async list() {
      const where = { text: '#owner = :owner', values: { owner: OWNER } };
      const items = (await Array.fromAsync(pagesOf(table, { index: INDEXES.byOwner.name, where }))).flat();
      return items.map((item) => ({ id: String(item.listed), isFailing: lastOf(item)?.isFailing === true }));
    },

    async get(id) {
      const item = await table.get(keyOf(id));
      return item && { id, addedAt: Number(item.addedAt), last: lastOf(item), isPublished: item.owed === undefined };
    },

    turn: async ({ id, last }, turning) =>
      Boolean(
        await table.update(keyOf(id), { set: { head: JSON.stringify(turning), owed: 1 }, condition: isAt(last) }),
      ),

    published: async (id, turning) =>
      void (await table.update(keyOf(id), { set: { owed: undefined }, condition: isAt(turning) })),

    remove: async ({ id, addedAt }) =>
      void (await table.remove(keyOf(id), { text: '#addedAt = :addedAt', values: { addedAt } })),
  };
}
