import pLimit from 'p-limit';
import type { Tenant } from '../contract/identities.ts';
import { parseJson } from '../contract/json.ts';
import { allStored } from '../destinations/stored.ts';
import { identityOf, MARKER_PREFIX } from '../media/marker-index.ts';
import { tenantFromKey, tenantKey } from '../platform/layout.ts';
import { createTable, type Item, pagesOf } from '../platform/table.ts';
import { decodeDocument } from '../runs/documents.ts';
import type { RunSummary } from '../runs/item.ts';
import { updateRun } from '../runs/update.ts';
import { oweSetbacks, setbackOf } from '../workflow/setbacks.ts';
import type { Connection } from './connection.ts';

export interface Migrated {
  /** The markers that were made searchable. */
  markers: number;
  /** The runs whose failures were put on their destinations' records. */
  failedRuns: number;
}

const CALLS_AT_ONCE = 20;

/**
 * Brings stored data up to this release. It only adds rows and marks what it has done, so it can run beside traffic,
 * be interrupted, and be repeated.
 */
export async function migrate(
  stack: Connection,
  { dryRun, onProgress }: { dryRun?: boolean; onProgress?(sofar: Migrated): void } = {},
): Promise<Migrated> {
  const { outputs, aws, documents, markerIndex } = stack;
  const table = createTable(outputs.TableName, aws);
  const migrated = { markers: 0, failedRuns: 0 };

  async function makeSearchable(item: Item): Promise<void> {
    const document = decodeDocument(item.document);
    if (document === undefined) return;
    if (!dryRun) {
      await markerIndex.add(tenantFromKey(item.sk), item.pk, identityOf(parseJson(await documents.read(document))));
      await table.update(item, { set: { searchable: 1 }, condition: { text: 'attribute_exists(#pk)' } });
    }
    migrated.markers++;
    onProgress?.(migrated);
  }

  // Whatever writes a marker's `runId` also writes its rows.
  const text = 'begins_with(#pk, :marker) AND attribute_not_exists(#runId) AND attribute_not_exists(#searchable)';
  for await (const items of pagesOf(table, { filter: { text, values: { marker: MARKER_PREFIX } } })) {
    await pLimit(CALLS_AT_ONCE).map(items, makeSearchable);
    onProgress?.(migrated);
  }

  async function listFailures(summary: RunSummary): Promise<void> {
    const run = await stack.runs.get(summary);
    const failed = run?.stages.filter((stage) => setbackOf(run, stage)) ?? [];
    if (!run || failed.length === 0 || run.events || (await stack.setbacks.hasAll(run, failed))) return;
    if (!dryRun)
      await updateRun(stack, run, (current, { now }) => ({
        ...oweSetbacks(undefined, current, now),
        revision: current.revision + 1,
      }));
    migrated.failedRuns++;
  }

  const tenants = new Map<string, Tenant>();
  for await (const { tenant } of allStored(stack.destinations)) tenants.set(tenantKey(tenant), tenant);
  for await (const runs of stack.runIndex.scan({})) {
    for (const { tenant } of runs) tenants.set(tenantKey(tenant), tenant);
    await pLimit(CALLS_AT_ONCE).map(
      runs.filter(({ state }) => state === 'failed' || state === 'running'),
      listFailures,
    );
    onProgress?.(migrated);
  }
  if (!dryRun) await pLimit(CALLS_AT_ONCE).map(tenants.values(), (tenant) => stack.tenantList.add(tenant));
  return migrated;
}
