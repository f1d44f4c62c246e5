import { ALL_PROJECTS, hash, type Tenant } from '../contract/identities.ts';
import type { RunAddress } from '../contract/messages.ts';
import { destinationPartition } from '../destinations/store.ts';
import { sortableTime, TTL_ATTRIBUTE, tenantFromKey, tenantKey } from '../platform/layout.ts';
import type { Expression, Item, Table } from '../platform/table.ts';

// A destination's waiting stages, as rows of its own partition in the order in which they may go. Those that a
// worker pulls sort after the others, by organisation and operation. A row is a hint: the run's item decides.

export interface Waiting extends RunAddress {
  readonly operation: string;
  readonly round: number;
  /** How many attempts the dispatch has had. */
  readonly attempts: number;
  /** From when it may go. */
  readonly time: number;
  readonly heldAt: number;
}

export interface Row extends Waiting {
  readonly key: string;
}

export interface Backlog {
  /** Putting the same `id` again makes no second row. Returns the row's key. */
  put(destination: string, waiting: Waiting, options: { id: string; pull: boolean; deadline: number }): Promise<string>;
  /** Whether there was such a row. */
  remove(destination: string, key: string): Promise<boolean>;
  /** The first rows after a key, with those that workers pull or without. */
  read(destination: string, page: { after?: string; limit: number; pull: boolean }): Promise<Row[]>;
  /** The oldest rows that a tenant's worker may take now. The project `*` is every project. */
  pullable(destination: string, tenant: Tenant, operation: string, limit: number): Promise<Row[]>;
  /** Hides a row from other workers for a while. Of several that try, one succeeds. */
  reserve(destination: string, key: string, milliseconds: number): Promise<boolean>;
}

const PREFIX = 'held#';
const PULL = `${PREFIX}pull#`;
/** Sorts after every character of a key. */
const END = '~';
/** Where other projects' rows or reserved ones are in the way, a read takes this many at a time. */
const SKIPPING_READ = 500;

export function createBacklog(table: Table): Backlog {
  const pullPrefix = ({ organisationId }: Tenant, operation: string): string =>
    `${PULL}${hash(organisationId, operation).slice(0, 24)}#`;
  const between = (destination: string, from: string, to: string): Expression => ({
    text: '#pk = :pk AND #sk BETWEEN :from AND :to',
    values: { pk: destinationPartition(destination), from, to },
  });

  return {
    async put(destination, { tenant, ...waiting }, { id, pull, deadline }) {
      const sk = `${pull ? pullPrefix(tenant, waiting.operation) : PREFIX}${sortableTime(waiting.time)}#${id}`;
      const expiry = { [TTL_ATTRIBUTE]: Math.ceil(deadline / 1000) };
      await table.put({ pk: destinationPartition(destination), sk, tenant: tenantKey(tenant), ...waiting, ...expiry });
      return sk;
    },

    remove: (destination, sk) =>
      table.remove({ pk: destinationPartition(destination), sk }, { text: 'attribute_exists(#pk)' }),

    async read(destination, { after, limit, pull }) {
      const where = between(destination, after ? `${after} ` : PREFIX, pull ? PREFIX + END : `${PREFIX}9${END}`);
      return (await table.query({ where, limit })).items.map(rowOf);
    },

    async pullable(destination, tenant, operation, limit) {
      const [prefix, now] = [pullPrefix(tenant, operation), Date.now()];
      const where = between(destination, prefix, `${prefix}${sortableTime(now)}${END}`);
      const filter = {
        text: `NOT (#reservedUntil > :now)${tenant.projectId === ALL_PROJECTS ? '' : ' AND #tenant = :tenant'}`,
        values: { now, tenant: tenantKey(tenant) },
      };
      let page = await table.query({ where, filter, limit });
      while (page.items.length === 0 && page.next) {
        page = await table.query({ where, filter, limit: SKIPPING_READ, after: page.next });
      }
      return page.items.slice(0, limit).map(rowOf);
    },

    async reserve(destination, sk, milliseconds) {
      const now = Date.now();
      const condition = { text: 'attribute_exists(#pk) AND NOT (#reservedUntil > :now)', values: { now } };
      const key = { pk: destinationPartition(destination), sk };
      return (await table.update(key, { set: { reservedUntil: now + milliseconds }, condition })) !== undefined;
    },
  };
}

/** A key after every row of the same moment, for the reader that wants a different stage next. */
export function pastRow({ time }: Row): string {
  return `${PREFIX}${sortableTime(time)}$`;
}

function rowOf(item: Item): Row {
  const { runId, operation, round, attempts, time, heldAt } = item as unknown as Waiting;
  return { key: item.sk, tenant: tenantFromKey(String(item.tenant)), runId, operation, round, attempts, time, heldAt };
}
