import { ALL_PROJECTS, hash, type Tenant } from '../../contract/identities.ts';
import type { RunAddress } from '../../contract/messages.ts';
import { INDEXES, sortableTime, TTL_ATTRIBUTE, tenantKey } from '../../platform/layout.ts';
import type { Key, Table } from '../../platform/table.ts';
import type { Run, Stage } from '../../workflow/run.ts';
import { isForwardedStage } from '../../workflow/setbacks.ts';

// Each stage that has had a setback has a row, which mirrors how it stands. While the setback lasts, the indexes list the
// row by time, so reading a destination's takes no longer among many runs than among few.

export const SETBACK_CAUSES = ['refused', 'failed', 'timedOut', 'silent'] as const;

export interface ListedSetback extends RunAddress {
  readonly operation: string;
  readonly cause: (typeof SETBACK_CAUSES)[number];
  readonly at: number;
  readonly recoverable: boolean;
  readonly error: string;
  readonly status?: number;
}

/**
 * Whose setbacks: a destination of the file's, or a tenant's on one operation. Those outlast the tenant's destination,
 * and count for whichever gets its stages now. The project `*` is every project.
 */
export type Ledger = { readonly id: string } | { readonly tenant: Tenant; readonly operation: string };

export interface Setbacks {
  /** Lists a stage's setback, or ends that listing. A write for an earlier revision of the run changes nothing. */
  mirror(run: Run, operation: string, listed?: { setback: ListedSetback; ledgers: readonly Ledger[] }): Promise<void>;
  /** Newest first, from before `cursor`. Those of runs that may have expired are left out. */
  read(
    ledger: Ledger,
    page: { since: number; cursor?: string; limit?: number },
  ): Promise<{ rows: ListedSetback[]; nextCursor?: string }>;
  /** Whether each of these stages has its row. */
  hasAll(run: Run, stages: readonly Stage[]): Promise<boolean>;
  erase(run: Run): Promise<void>;
}

const keyOf = ({ runId, tenant }: RunAddress, operation: string): Key => ({
  pk: `setback#${runId}`,
  sk: hash(tenantKey(tenant), operation).slice(0, 24),
});

/** A project's ledger is in one index, and its organisation's in the other. */
function placeOf(ledger: Ledger): { index: (typeof INDEXES)['byOwner' | 'byRecording']; partition: string } {
  if ('id' in ledger) return { index: INDEXES.byOwner, partition: `#setbacks#${ledger.id}` };
  const index = ledger.tenant.projectId === ALL_PROJECTS ? INDEXES.byOwner : INDEXES.byRecording;
  return { index, partition: `#setbacks#${hash(tenantKey(ledger.tenant), ledger.operation).slice(0, 24)}` };
}

export function positionOf(setback: ListedSetback): string {
  return `${sortableTime(setback.at)}#${hash(setback.runId, keyOf(setback, setback.operation).sk).slice(0, 24)}`;
}

export function createSetbacks(table: Table): Setbacks {
  return {
    async mirror(run, operation, listed) {
      const version = `${sortableTime(run.startedAt)}#${sortableTime(run.revision)}`;
      const expiresAt = (listed?.setback.at ?? Date.now()) + run.retentionMs;
      const places = listed?.ledgers.map(placeOf).map(({ index, partition }) => [index.partitionKey, partition]);
      const listing = listed && {
        ...Object.fromEntries(places ?? []),
        listed: positionOf(listed.setback),
        head: JSON.stringify(listed.setback),
      };
      const item = { ...keyOf(run, operation), ...listing, version, expiresAt, tenant: tenantKey(run.tenant) };
      await table.put(
        { ...item, [TTL_ATTRIBUTE]: Math.ceil(expiresAt / 1000) },
        { text: 'NOT (#version > :version)', values: { version } },
      );
    },

    async read(ledger, { since, cursor = '~', limit }) {
      const { index, partition } = placeOf(ledger);
      const values = { partition, since: sortableTime(since), cursor, now: Date.now() };
      if (values.since > cursor) return { rows: [] };
      const { items, next } = await table.query({
        index: index.name,
        where: { text: `#${index.partitionKey} = :partition AND #listed BETWEEN :since AND :cursor`, values },
        filter: { text: '#expiresAt > :now', values },
        newestFirst: true,
        limit: limit && limit + 1,
      });
      const rows = items.filter(({ listed }) => listed !== cursor).map(({ head }) => JSON.parse(String(head)));
      return { rows, nextCursor: next && String(next.listed) };
    },

    hasAll: async (run, stages) =>
      (await table.getAll(stages.map(({ operation }) => keyOf(run, operation)))).every(Boolean),

    async erase(run) {
      const forwarded = run.stages.filter(isForwardedStage);
      await Promise.all(forwarded.map(({ operation }) => table.remove(keyOf(run, operation))));
    },
  };
}
