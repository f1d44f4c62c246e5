import pLimit from 'p-limit';
import { decodeCursor, encodeCursor } from '../contract/cursors.ts';
import type { Tenant } from '../contract/identities.ts';
import type { RunAddress } from '../contract/messages.ts';
import { dueIn, INDEXES, sortableTime, tenantFromKey, tenantKey } from '../platform/layout.ts';
import { type Attributes, type Expression, pagesOf, type Table } from '../platform/table.ts';
import type { RunState } from '../workflow/run.ts';
import { listedKey, RUN_PREFIX, type RunSummary, recordingKey, runKey, summaryFromItem } from './item.ts';

export interface RunFilter {
  readonly state?: RunState;
  readonly workflowId?: string;
  readonly key?: string;
  /** On the run's start. `until` is excluded. */
  readonly since?: number;
  readonly until?: number;
  readonly endedSince?: number;
  readonly device?: string;
  readonly sourceRef?: string;
}

export interface RunPage {
  readonly runs: RunSummary[];
  /** Present while there may be more, also after a page that is not full. */
  readonly nextCursor?: string;
}

/** The table's indexes. They lag behind it, so their rows are hints. */
export interface RunIndex {
  /** One tenant's runs, newest first. */
  list(tenant: Tenant, filter: RunFilter, page: { limit: number; cursor?: string }): Promise<RunPage>;
  /** A recording's runs by its `recordingKey`, oldest first, with those that have expired and are not deleted yet. */
  ofRecording(recording: string, limit?: number): Promise<RunSummary[]>;
  /** The addresses of the runs that a tenant opened in a stretch of time, oldest first, with those that have expired. */
  opened(tenant: Tenant, from: string, until: number, limit: number): Promise<{ runs: RunAddress[]; next?: string }>;
  /** Every tenant's runs, in no order. It reads the whole index, and is for operators only. */
  scan(filter: RunFilter): AsyncGenerator<RunSummary[]>;
  /** One page of every tenant's runs in a state, in no order. Its cursor names a run, so it is for operators only. */
  inState(state: RunState, cursor?: string): Promise<RunPage>;
  /** The runs of one shard that are due, the longest due first. */
  due(shard: number, now: number): AsyncGenerator<(RunAddress & { dueAt: number })[]>;
}

/** Bounds the work of one request whose filter matches few runs. */
const MAX_READS_PER_PAGE = 5;
const FILTERED_READ_SIZE = 500;
const UNINDEXED = ['state', 'workflowId', 'endedSince', 'device', 'sourceRef'] as const;

export function createRunIndex(table: Table): RunIndex {
  return {
    async list(tenant, filter, { limit, cursor }) {
      const index = filter.key === undefined ? INDEXES.byOwner : INDEXES.byRecording;
      const partition = filter.key === undefined ? tenantKey(tenant) : recordingKey(tenant, filter.key);
      const since = sortableTime(filter.since ?? 0);
      const until = filter.until === undefined ? '~' : sortableTime(filter.until);
      const text = `#${index.partitionKey} = :partition AND #listed BETWEEN :since AND :until`;
      const where = { text, values: { partition, since, until } };
      const size = UNINDEXED.some((name) => filter[name] !== undefined) ? FILTERED_READ_SIZE : limit + 1;

      const listed = cursor === undefined ? undefined : listedIn(cursor);
      if (since >= until || (listed !== undefined && listed < since)) return { runs: [] };
      // The start key is rebuilt from the caller's own tenant, so a cursor cannot lead to another's runs.
      let after: Attributes | undefined =
        listed && listed < until
          ? { ...runKey({ tenant, runId: listed.slice(-24) }), [index.partitionKey]: partition, listed }
          : undefined;
      const found: RunSummary[] = [];
      for (let reads = 0; reads < MAX_READS_PER_PAGE && found.length <= limit; reads++) {
        const query = { index: index.name, where, filter: matching(filter), newestFirst: true, limit: size, after };
        const { items, next } = await table.query(query);
        found.push(...items.map(summaryFromItem));
        after = next;
        if (!after) break;
      }
      const runs = found.slice(0, limit);
      const last = runs.at(-1);
      const resumeAt = found.length > limit && last ? listedKey(last) : after?.listed;
      return { runs, nextCursor: resumeAt ? encodeCursor(String(resumeAt)) : undefined };
    },

    async ofRecording(recording, limit) {
      const where = { text: '#recording = :recording', values: { recording } };
      const query = { index: INDEXES.byRecording.name, where, limit };
      const items = limit ? (await table.query(query)).items : (await Array.fromAsync(pagesOf(table, query))).flat();
      return items.map(summaryFromItem);
    },

    async opened(tenant, from, until, limit) {
      const values = { owner: tenantKey(tenant), from, until: sortableTime(until) };
      const where = { text: '#owner = :owner AND #listed BETWEEN :from AND :until', values };
      const { items, next } = await table.query({ index: INDEXES.byOwner.name, where, limit });
      return {
        runs: items.map(({ pk }) => ({ tenant, runId: pk.slice(RUN_PREFIX.length) })),
        next: next && `${next.listed} `,
      };
    },

    async *scan(filter) {
      const { since = 0, until = Number.POSITIVE_INFINITY } = filter;
      for await (const items of pagesOf(table, { index: INDEXES.byRecording.name, filter: matching(filter) })) {
        yield items
          .map(summaryFromItem)
          .filter(({ key, startedAt }) => (filter.key ?? key) === key && startedAt >= since && startedAt < until);
      }
    },

    async inState(state, cursor) {
      const after = cursor === undefined ? undefined : JSON.parse(decodeCursor(cursor, /^\{/));
      const query = { index: INDEXES.byRecording.name, filter: matching({ state }), limit: FILTERED_READ_SIZE, after };
      const { items, next } = await table.query(query);
      return {
        runs: items.map(summaryFromItem),
        nextCursor: next && encodeCursor(JSON.stringify(next)),
      };
    },

    async *due(shard, now) {
      for await (const items of pagesOf(table, { ...dueIn(String(shard), now), limit: 200 })) {
        yield items.map(({ pk, sk, dueAt }) => ({
          runId: pk.slice(RUN_PREFIX.length),
          tenant: tenantFromKey(sk),
          dueAt: Number(dueAt),
        }));
      }
    },
  };
}

function matching({ state, workflowId, endedSince, device, sourceRef }: RunFilter): Expression {
  // The index also lists paused destinations.
  const tests = ['attribute_exists(#workflowId)', '(attribute_not_exists(#expiresAt) OR #expiresAt > :now)'];
  if (state) tests.push('#state = :state');
  if (workflowId) tests.push('#workflowId = :workflowId');
  if (endedSince !== undefined) tests.push('#endedAt >= :endedSince');
  // The head is JSON text. Quotes within its strings are escaped, so only the member itself can match.
  if (device) tests.push('(contains(#head, :device) OR contains(#head, :deviceName))');
  if (sourceRef) tests.push('contains(#head, :sourceRef)');
  const members = {
    device: `"deviceKey":${JSON.stringify(device)}`,
    deviceName: `"deviceName":${JSON.stringify(device)}`,
    sourceRef: `"sourceRef":${JSON.stringify(sourceRef)}`,
  };
  return { text: tests.join(' AND '), values: { now: Date.now(), state, workflowId, endedSince, ...members } };
}

/** Several tenants' runs as one list, newest first. */
export async function listAcross(
  index: RunIndex,
  tenants: readonly Tenant[],
  filter: RunFilter,
  page: { limit: number; cursor?: string },
): Promise<RunPage> {
  if (page.cursor) listedIn(page.cursor);
  const pages = await pLimit(20).map(tenants, (tenant) => index.list(tenant, filter, page));
  // Behind the end of any tenant's page, that tenant may have runs which were not read.
  const horizon =
    pages
      .flatMap(({ nextCursor }) => (nextCursor ? listedIn(nextCursor) : []))
      .sort()
      .at(-1) ?? '';
  const known = pages
    .flatMap(({ runs }) => runs)
    .filter((run) => listedKey(run) >= horizon)
    .sort((a, b) => (listedKey(a) < listedKey(b) ? 1 : -1));
  const runs = known.slice(0, page.limit);
  const last = runs.at(-1);
  const resumeAt = known.length > runs.length && last ? listedKey(last) : horizon;
  return { runs, nextCursor: resumeAt ? encodeCursor(resumeAt) : undefined };
}

/** The `listed` key that the cursor of a listing by time names. */
export function listedIn(cursor: string): string {
  return decodeCursor(cursor, /^\d{13}#[0-9a-f]{24}$/);
}
