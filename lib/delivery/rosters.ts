import { newNonce } from '../contract/identities.ts';
import { dueIn } from '../platform/layout.ts';
import type { Attributes, Expression, Key, Table, Update } from '../platform/table.ts';
import { pagesOf } from '../platform/table.ts';

// Each share has one roster: the destinations that have work for its pump, and that pump's lease. The item exists
// only while there is such work. It stays due, so the sweeper makes up for a lost message and for a pump that died.

/** What others tell the pump about one destination. Times are Unix milliseconds. */
export interface Notice {
  /** About how many rows it has. In a notice: how many more. */
  readonly held?: number;
  /** From then, its waits are over. */
  readonly hurryAt?: number;
  /** From then, some of its stages may belong to another destination. */
  readonly sortAt?: number;
  /** The direct path has met a 429. */
  readonly throttledUntil?: number;
}

export interface Entry extends Notice {
  /** New with each notice. */
  readonly call: string;
}

export interface Roster {
  /** By destination. */
  readonly entries: ReadonlyMap<string, Entry>;
  /** That of the last notice. */
  readonly call?: string;
  readonly lease?: { readonly holder: string; readonly until: number };
  /** When the message that is on its way will start a pump. */
  readonly wakeAt?: number;
}

export type Lease = NonNullable<Roster['lease']>;

export interface Rosters {
  getAll(shares: readonly string[]): Promise<Roster[]>;
  notify(share: string, destination: string, notice: Notice): Promise<Roster>;
  uncount(share: string, destination: string, rows: number): Promise<void>;
  /** Promises a wake. False if a pump is at work, or another wake is promised by `latest`. */
  promise(share: string, wakeAt: number, latest: number): Promise<boolean>;
  /** Takes a lease that is free, or one that has lapsed. Nothing if it is not, or a wake is promised after `wakeBy`. */
  take(share: string, lease: Lease, only: 'free' | 'lapsed', wakeBy: number): Promise<Roster | undefined>;
  /** Nothing if another has taken the lease. */
  extend(share: string, lease: Lease): Promise<Roster | undefined>;
  /** Takes a destination off, unless it has had a notice since `call`. */
  drop(share: string, destination: string, call: string): Promise<boolean>;
  /** Gives the lease up, unless there has been a notice since `call`. Without `wakeAt` the roster is deleted. */
  release(share: string, holder: string, next: { call?: string; wakeAt?: number }): Promise<boolean>;
  /** The shares whose pump is overdue. */
  due(now: number): AsyncGenerator<string[]>;
}

const PREFIX = 'share#';
/** Their shard of the index of what is due. */
const DUE_SHARD = 'pumps';
/** An entry's attributes are these letters before the destination's id. Each write is billed on the whole item. */
const LETTERS = { call: 'c', held: 'n', hurryAt: 'h', sortAt: 's', throttledUntil: 't' } as const;

export function shareKey(share: string, sk: string): Key {
  return { pk: PREFIX + share, sk };
}

export function createRosters(table: Table, repairAfterMs: number): Rosters {
  const keyOf = (share: string): Key => shareKey(share, 'pump');
  const attributesOf = (id: string, entry: Partial<Record<keyof Entry, string | number | undefined>>): Attributes =>
    Object.fromEntries(Object.entries(entry).map(([name, value]) => [LETTERS[name as keyof Entry] + id, value]));
  const waking = (wakeAt: number): Attributes => ({ wakeAt, dueAt: wakeAt + repairAfterMs, dueShard: DUE_SHARD });
  const update = async (share: string, change: Update): Promise<boolean> =>
    (await table.update(keyOf(share), change)) !== undefined;

  /** Its holder may always write it, so a call that the SDK repeats succeeds again. */
  async function writeLease(share: string, lease: Lease, orElse?: Expression): Promise<Roster | undefined> {
    const item = await table.update(keyOf(share), {
      set: { ...lease, wakeAt: undefined, dueAt: lease.until, dueShard: DUE_SHARD },
      condition: {
        text: `#holder = :holder${orElse ? ` OR (${orElse.text})` : ''}`,
        values: { ...orElse?.values, holder: lease.holder },
      },
      readBack: true,
    });
    return item && rosterOf(item);
  }

  return {
    getAll: async (shares) => (await table.getAll(shares.map(keyOf))).map(rosterOf),

    async notify(share, id, { held = 0, ...times }) {
      const call = newNonce();
      const given = Object.fromEntries(Object.entries(times).filter(([, time]) => time !== undefined));
      const set = { call, ...attributesOf(id, { call, ...given }) };
      return rosterOf(await table.update(keyOf(share), { set, add: { [LETTERS.held + id]: held }, readBack: true }));
    },

    async uncount(share, id, rows) {
      const name = LETTERS.held + id;
      await update(share, {
        set: {},
        add: { [name]: -rows },
        condition: { text: `#${name} >= :rows`, values: { rows } },
      });
    },

    promise(share, wakeAt, latest) {
      const text = 'attribute_exists(#pk) AND NOT (#until > :now) AND NOT (#wakeAt <= :latest)';
      return update(share, { set: waking(wakeAt), condition: { text, values: { now: Date.now(), latest } } });
    },

    take(share, lease, only, wakeBy) {
      const isVacant = only === 'free' ? 'attribute_exists(#pk) AND attribute_not_exists(#holder)' : '#until <= :now';
      const text = `${isVacant} AND NOT (#wakeAt > :wakeBy)`;
      return writeLease(share, lease, { text, values: { wakeBy, now: Date.now() } });
    },

    extend: (share, lease) => writeLease(share, lease),

    drop(share, id, call) {
      const set = Object.fromEntries(Object.values(LETTERS).map((letter) => [letter + id, undefined]));
      return update(share, { set, condition: { text: `#${LETTERS.call}${id} = :call`, values: { call } } });
    },

    release(share, holder, { call, wakeAt }) {
      const condition = { text: `#holder = :holder${call ? ' AND #call = :call' : ''}`, values: { holder, call } };
      if (wakeAt === undefined) return table.remove(keyOf(share), condition);
      return update(share, { set: { holder: undefined, until: undefined, ...waking(wakeAt) }, condition });
    },

    async *due(now) {
      for await (const items of pagesOf(table, { ...dueIn(DUE_SHARD, now), limit: 200 })) {
        yield items.map(({ pk }) => pk.slice(PREFIX.length));
      }
    },
  };
}

function rosterOf(item: Attributes = {}): Roster {
  const ids = Object.keys(item).flatMap((name) => /^c([0-9a-f]{24})$/.exec(name)?.[1] ?? []);
  const entryOf = (id: string): Entry =>
    Object.fromEntries(Object.entries(LETTERS).map(([name, letter]) => [name, item[letter + id]])) as unknown as Entry;
  const { call, wakeAt, holder, until } = item as Pick<Roster, 'call' | 'wakeAt'> & Partial<Lease>;
  const lease = holder && until ? { holder, until } : undefined;
  return { entries: new Map(ids.map((id) => [id, entryOf(id)])), call, wakeAt, lease };
}
