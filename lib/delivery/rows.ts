import type { Tenant } from '../contract/identities.ts';
import { ALL_PROJECTS, hash, newNonce } from '../contract/identities.ts';
import type { RunAddress } from '../contract/messages.ts';
import { destinationPartition } from '../destinations/store.ts';
import { sortableTime, TTL_ATTRIBUTE, tenantFromKey, tenantKey } from '../platform/layout.ts';
import type { Expression, Item, Table } from '../platform/table.ts';

// A destination's held stages, as rows of its own partition in the order in which they may go. Those that workers
// pull sort after the others, by organisation, operation and project. A row is a hint: the run's item decides.

export interface Waiting extends RunAddress {
  readonly operation: string;
  readonly round: number;
  /** With the tenant, it says which binding applies. A row of 0.2.0 has none. */
  readonly workflowId?: string;
  readonly heldAt: number;
}

export interface Row extends Waiting {
  readonly key: string;
  /** Its stage's, to the second. Only a row that was read has it. */
  readonly deadline?: number;
}

export interface Backlog {
  /** False if the row was there already. DynamoDB deletes it some time after `deadline`. */
  put(destination: string, row: Row, deadline: number): Promise<boolean>;
  /** Whether there was such a row. */
  remove(destination: string, key: string): Promise<boolean>;
  /** The first rows after a key. */
  read(destination: string, page: { after?: string; limit: number }): Promise<Row[]>;
  /** Rows that a tenant's worker may take now, oldest first. The project `*` is every project. */
  pullable(destination: string, tenant: Tenant, operation: string, limit: number): Promise<Row[]>;
  /** Hides a row from other workers for a while. Of several that try, one succeeds. */
  reserve(destination: string, key: string, milliseconds: number): Promise<boolean>;
}

const PREFIX = 'held#';
const PULL = `${PREFIX}pull#`;
/** Sorts after every character of a key. */
const END = '~';
/** Where reserved rows are in the way, a read takes this many at a time. */
const SKIPPING_READ = 200;
/** An organisation's claim stops looking once it has found work in this many of its projects. */
const PROJECTS_PER_CLAIM = 5;

function organisationPrefix({ organisationId }: Tenant, operation: string): string {
  return `${PULL}${hash(organisationId, operation).slice(0, 24)}#`;
}

function projectPrefix(tenant: Tenant, operation: string): string {
  return `${organisationPrefix(tenant, operation)}p${hash(tenant.projectId).slice(0, 24)}#`;
}

/** The key of a stage that may go from `time`. Holding it twice for the same time makes one row. */
export function rowKey(
  { tenant, runId, operation, round }: Omit<Waiting, 'heldAt'>,
  time: number,
  pulled: boolean,
): string {
  const id = hash(tenantKey(tenant), runId, operation, String(round)).slice(0, 16);
  return `${pulled ? projectPrefix(tenant, operation) : PREFIX}${sortableTime(time)}#${id}`;
}

/** From when the row with this key may go. */
export function timeOf(key: string): number {
  return Number(key.split('#').at(-2));
}

export function isPullKey(key: string): boolean {
  return key.startsWith(PULL);
}

/** Whether a row lies where a destination of this kind looks for it. */
export function liesRight({ key, tenant, operation }: Row, pulled: boolean): boolean {
  return pulled ? key.startsWith(projectPrefix(tenant, operation)) : !isPullKey(key);
}

export function createBacklog(table: Table): Backlog {
  const between = (destination: string, from: string, to: string): Expression => ({
    text: '#pk = :pk AND #sk BETWEEN :from AND :to',
    values: { pk: destinationPartition(destination), from, to },
  });
  const isFree = (now: number): Expression => ({ text: 'NOT (#reservedUntil > :now)', values: { now } });

  async function ofProject(destination: string, prefix: string, limit: number): Promise<Row[]> {
    const now = Date.now();
    const query = { where: between(destination, prefix, prefix + sortableTime(now) + END), filter: isFree(now) };
    let page = await table.query({ ...query, limit });
    while (page.items.length === 0 && page.next) {
      page = await table.query({ ...query, limit: SKIPPING_READ, after: page.next });
    }
    return page.items.map(rowOf);
  }

  /** One read where few rows wait. Otherwise it goes round the projects from a random one, and reads the head of each. */
  async function ofOrganisation(destination: string, prefix: string, limit: number): Promise<Row[]> {
    const now = Date.now();
    async function heads(from: string, to: string): Promise<{ rows: Row[]; next?: string }> {
      const { items, next } = await table.query({ where: between(destination, from, to), filter: isFree(now), limit });
      const rows = items.map(rowOf).filter(({ key }) => timeOf(key) <= now);
      if (!next) return { rows };
      const last = String(next.sk);
      // Behind a page of reserved rows the same project may have more. Behind any other page, go to the next project.
      const isSpent = rows.length > 0 || timeOf(last) > now;
      return { rows, next: isSpent ? last.split('#').slice(0, -2).join('#') + END : `${last} ` };
    }
    const first = await heads(prefix, prefix + END);
    if (first.next === undefined) return first.rows;
    const pivot = `${prefix}p${hash(newNonce()).slice(0, 4)}`;
    const found: Row[][] = [];
    for (const [start, to] of [
      [pivot, prefix + END],
      [prefix, pivot],
    ] as const) {
      for (let from: string | undefined = start; from && from < to && found.length < PROJECTS_PER_CLAIM; ) {
        const page = await heads(from, to);
        if (page.rows.length > 0) found.push(page.rows);
        from = page.next;
      }
    }
    return found.flat();
  }

  return {
    put(destination, { key, tenant, deadline: _read, ...waiting }, deadline) {
      const item = { pk: destinationPartition(destination), sk: key, tenant: tenantKey(tenant), ...waiting };
      return table.put({ ...item, [TTL_ATTRIBUTE]: Math.ceil(deadline / 1000) }, { text: 'attribute_not_exists(#pk)' });
    },

    remove: (destination, sk) =>
      table.remove({ pk: destinationPartition(destination), sk }, { text: 'attribute_exists(#pk)' }),

    async read(destination, { after, limit }) {
      const where = between(destination, after ? `${after} ` : PREFIX, PREFIX + END);
      return (await table.query({ where, limit })).items.map(rowOf);
    },

    async pullable(destination, tenant, operation, limit) {
      const rows = await (tenant.projectId === ALL_PROJECTS
        ? ofOrganisation(destination, organisationPrefix(tenant, operation), limit)
        : ofProject(destination, projectPrefix(tenant, operation), limit));
      return rows.sort((a, b) => timeOf(a.key) - timeOf(b.key)).slice(0, limit);
    },

    async reserve(destination, sk, milliseconds) {
      const now = Date.now();
      const condition = { ...isFree(now), text: `attribute_exists(#pk) AND ${isFree(now).text}` };
      const key = { pk: destinationPartition(destination), sk };
      return (await table.update(key, { set: { reservedUntil: now + milliseconds }, condition })) !== undefined;
    },
  };
}

function rowOf(item: Item): Row {
  const { runId, operation, round, workflowId, heldAt } = item as unknown as Waiting;
  const [tenant, deadline] = [tenantFromKey(String(item.tenant)), Number(item[TTL_ATTRIBUTE]) * 1000];
  return { key: item.sk, tenant, runId, operation, round, workflowId, heldAt, deadline };
}
