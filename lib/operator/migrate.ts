import pLimit from 'p-limit';
import { parseJson } from '../contract/json.ts';
import { identityOf, MARKER_PREFIX } from '../media/marker-index.ts';
import { tenantFromKey } from '../platform/layout.ts';
import { createTable, type Item, pagesOf } from '../platform/table.ts';
import { decodeDocument } from '../runs/documents.ts';
import type { Connection } from './connection.ts';

export interface Migrated {
  /** The markers that were made searchable. */
  markers: number;
}

const CALLS_AT_ONCE = 20;

/**
 * Brings stored data up to this release. It only adds rows and marks what it has done, so it can run beside traffic,
 * be interrupted, and be repeated.
 */
export async function migrate(
  { outputs, aws, documents, markerIndex }: Connection,
  { dryRun, onProgress }: { dryRun?: boolean; onProgress?(sofar: Migrated): void } = {},
): Promise<Migrated> {
  const table = createTable(outputs.TableName, aws);
  const migrated = { markers: 0 };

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
  return migrated;
}
