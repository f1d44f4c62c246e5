import { LRUCache } from 'lru-cache';
import { decodeCursor, encodeCursor } from '../contract/cursors.ts';
import { countedBy, dayOf, endOfDay } from '../contract/days.ts';
import { DAY, MINUTE, SECOND } from '../contract/duration.ts';
import { hash, type Tenant } from '../contract/identities.ts';
import { dueIn, TTL_ATTRIBUTE, tenantFromKey, tenantKey, tenantPrefix } from '../platform/layout.ts';
import { type Item, type Key, pagesOf, type Table } from '../platform/table.ts';
import { listedKey } from '../runs/item.ts';
import type { Run } from '../workflow/run.ts';
import type { TenantList } from './tenant-list.ts';

// A tenant has an item for each day on which it was active. Opening a run counts nothing there: the runs themselves are
// counted when the day has ended, so no crash and no repeated message can miscount.

export interface Tally {
  readonly runs: number;
  /** The stages that were dispatched, by operation. A retry is the same stage. */
  readonly stages: Readonly<Record<string, number>>;
}

/** A count that one sweep could not finish. */
export interface Progress {
  readonly from: string;
  readonly tally: Tally;
  readonly hasOpenRuns: boolean;
}

export interface UsageDay {
  readonly tenant: Tenant;
  readonly day: string;
  readonly refused: number;
  /** Missing until the day has been counted. */
  readonly tally?: Tally;
  readonly progress?: Progress;
  /** When it is next counted, if ever. */
  readonly dueAt?: number;
}

export interface Usage {
  /** Makes sure that the tenant is listed and has its day. */
  open(tenant: Tenant, now: number): Promise<void>;
  /** Counts a hand-off that a limit kept from opening its runs. */
  refuse(tenant: Tenant, now: number): Promise<void>;
  /** Leaves the share of a run that is deleted before its day has been counted. It says nothing of the recording. */
  keep(run: Run): Promise<void>;
  /** The shares that deleted runs have left, as lists of operations. */
  kept(tenant: Tenant, day: string): Promise<string[][]>;
  list(
    month: string,
    within: Partial<Tenant>,
    page: { limit: number; cursor?: string },
  ): Promise<{ days: UsageDay[]; nextCursor?: string }>;
  due(now: number): Promise<UsageDay[]>;
  /** Stores a count, unless another sweep has stored one since. */
  save(seen: UsageDay, next: Pick<UsageDay, 'tally' | 'progress' | 'dueAt'>): Promise<void>;
}

/** Thirteen months, of any length. */
const KEPT_FOR = 13 * 31 * DAY;
/** By then the index has the day's last run. */
const COUNTED_AFTER = 2 * MINUTE;
const SHARD = 'usage';

const keyOf = (tenant: Tenant, day: string): Key => ({
  pk: `usage#${day.slice(0, 7)}`,
  sk: tenantPrefix(tenant) + day,
});
const keptIn = (tenant: Tenant, day: string): string => `usage#${day}#${tenantPrefix(tenant)}`;

export function operationsOf({ stages }: Run): string[] {
  return stages.flatMap((stage) => ('dispatch' in stage ? stage.operation : []));
}

export function createUsage(table: Table, tenantList: TenantList): Usage {
  // Briefly, since a purge deletes the item.
  const opened = new LRUCache<string, true, { tenant: Tenant; now: number }>({
    max: 10_000,
    ttl: 5 * SECOND,
    ttlResolution: 0,
    ignoreFetchAbort: true,
    async fetchMethod(_name, _stale, { context: { tenant, now } }): Promise<true> {
      const key = keyOf(tenant, dayOf(now));
      if (await table.get(key)) return true;
      await tenantList.add(tenant);
      const item = { ...key, tenant: tenantKey(tenant), dueShard: SHARD, dueAt: endOfDay(now) + COUNTED_AFTER };
      await table.put(
        { ...item, [TTL_ATTRIBUTE]: Math.ceil((now + KEPT_FOR) / SECOND) },
        { text: 'attribute_not_exists(#pk)' },
      );
      return true;
    },
  });
  return {
    open: async (tenant, now) =>
      void (await opened.fetch(tenantKey(tenant) + dayOf(now), { context: { tenant, now } })),

    refuse: async (tenant, now) =>
      void (await table.update(keyOf(tenant, dayOf(now)), {
        set: {},
        add: { refused: 1 },
        condition: { text: 'attribute_exists(#pk)' },
      })),

    async keep(run) {
      const { tenant, startedAt } = run;
      if (countedBy(startedAt) < Date.now()) return;
      const key = { pk: keptIn(tenant, dayOf(startedAt)), sk: hash(listedKey(run)).slice(0, 24) };
      const ttl = Math.ceil((countedBy(startedAt) + DAY) / SECOND);
      await table.put({
        ...key,
        tenant: tenantKey(tenant),
        operations: JSON.stringify(operationsOf(run)),
        [TTL_ATTRIBUTE]: ttl,
      });
    },

    async kept(tenant, day) {
      const pages = pagesOf(table, { where: { text: '#pk = :pk', values: { pk: keptIn(tenant, day) } } });
      return (await Array.fromAsync(pages)).flat().map(({ operations }) => JSON.parse(String(operations)));
    },

    async list(month, within, { limit, cursor }) {
      const [pk, prefix] = [`usage#${month}`, tenantPrefix(within)];
      const sk = cursor && decodeCursor(cursor, /^([0-9a-f]{24}#){2}[\d-]{10}$/, prefix);
      const where = { text: `#pk = :pk${prefix && ' AND begins_with(#sk, :prefix)'}`, values: { pk, prefix } };
      const { items, next } = await table.query({ where, limit, after: sk ? { pk, sk } : undefined });
      return { days: items.map(dayFrom), nextCursor: next && encodeCursor(String(next.sk)) };
    },

    async due(now) {
      const { items } = await table.query({ ...dueIn(SHARD, now), limit: 100 });
      return (await table.getAll(items)).flatMap((item) => (item && Number(item.dueAt) <= now ? dayFrom(item) : []));
    },

    async save(seen, { tally, progress, dueAt }) {
      const set = { tally: JSON.stringify(tally), progress: JSON.stringify(progress), dueAt, dueShard: dueAt && SHARD };
      await table.update(keyOf(seen.tenant, seen.day), {
        set,
        condition: { text: '#dueAt = :was', values: { was: seen.dueAt } },
      });
    },
  };
}

function dayFrom({ sk, tenant, refused = 0, tally, progress, dueAt }: Item): UsageDay {
  const [counted, begun] = [tally, progress].map((text) => text && JSON.parse(String(text)));
  const times = { day: sk.slice(-10), dueAt: dueAt as number | undefined };
  return { tenant: tenantFromKey(String(tenant)), ...times, refused: Number(refused), tally: counted, progress: begun };
}
