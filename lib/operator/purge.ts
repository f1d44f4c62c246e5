import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { hash, type Tenant } from '../contract/identities.ts';
import { ENTRY_PREFIX } from '../media/entries.ts';
import { MARKER_PREFIX } from '../media/marker-index.ts';
import { PREFIXES, tenantFromKey, tenantKey } from '../platform/layout.ts';
import { createTable, type Expression, type Item, pagesOf } from '../platform/table.ts';
import { RUN_PREFIX, recordingKey } from '../runs/item.ts';
import { SETTLE } from '../tenants/purges.ts';
import type { Connection } from './connection.ts';

/** Without `projectId`, every project of the organisation. */
export type PurgeScope = Pick<Tenant, 'organisationId'> & Partial<Tenant>;

export type PurgeCounts = Record<'runs' | 'blocks' | 'objects' | 'destinations' | 'tokens', number>;

export interface PurgeOptions {
  readonly dryRun?: boolean;
  /** False if no function is running, so that nothing can be under way. */
  readonly live: boolean;
  onProgress?(counts: PurgeCounts): void;
}

const MAX_PASSES = 5;
const CALLS_AT_ONCE = 20;

/**
 * Deletes what is stored of a tenant, in passes until one finds nothing. Whatever leads to other data is deleted
 * after it, so an interrupted purge can be run again. `complete` is false if new data kept arriving.
 */
export async function purgeTenant(
  stack: Connection,
  scope: PurgeScope,
  options: PurgeOptions,
): Promise<{ counts: PurgeCounts; complete: boolean }> {
  const { counts, pass } = createPurge(stack, scope, options);
  if (options.dryRun) {
    await pass();
    return { counts, complete: true };
  }
  await stack.purges.record(scope, Date.now());
  await pass();
  // Again, for what was queued during the first pass.
  await stack.purges.record(scope, Date.now());
  if (options.live) await sleep(SETTLE);
  for (let passes = 1; passes < MAX_PASSES; passes++) {
    if ((await pass()) === 0) return { counts, complete: true };
  }
  return { counts, complete: false };
}

function createPurge(
  { outputs, aws, tokens, destinations, objects }: Connection,
  scope: PurgeScope,
  { dryRun, onProgress }: PurgeOptions,
): { counts: PurgeCounts; pass(): Promise<number> } {
  const table = createTable(outputs.TableName, aws);
  const inTurn = pLimit(CALLS_AT_ONCE);
  const counts: PurgeCounts = { runs: 0, blocks: 0, objects: 0, destinations: 0, tokens: 0 };
  const { organisationId, projectId } = scope;
  /** The keys of the tenants met so far. Objects are in folders by tenant. */
  const tenants = new Set([tenantKey({ organisationId, projectId: projectId ?? organisationId })]);
  /** What this pass has dealt with, since several ways lead to the same thing. */
  let seen = new Map<string, Promise<void>>();
  let found = 0;

  function once(name: string, work: () => Promise<void>): Promise<void> {
    const done = seen.get(name) ?? work();
    seen.set(name, done);
    return done;
  }

  async function erase(kind: keyof PurgeCounts | undefined, remove: () => Promise<unknown>): Promise<void> {
    if (!dryRun) await inTurn(remove);
    found++;
    if (kind) counts[kind]++;
    onProgress?.(counts);
  }

  function eraseObjects(tenant: string): Promise<void> {
    tenants.add(tenant);
    return once(`objects ${tenant}`, async () => {
      for (const prefix of [PREFIXES.runs, PREFIXES.blocks]) {
        const bucket = outputs.DocumentsBucket;
        const keys = await inTurn(() => objects.list(bucket, `${prefix}${hash(tenant).slice(0, 32)}/`));
        await Promise.all(keys.map((key) => erase('objects', () => objects.remove(bucket, key))));
      }
    });
  }

  function eraseRecording(pk: string): Promise<void> {
    return once(pk, async () => {
      const query = { where: { text: '#pk = :pk', values: { pk } } };
      const entries = (await inTurn(() => Array.fromAsync(pagesOf(table, query)))).flat();
      // An entry without a document only links to a marker, which is counted itself.
      await Promise.all(
        entries.map((entry) => erase(entry.document ? 'blocks' : undefined, () => table.remove(entry))),
      );
    });
  }

  /** Release 0.1 wrote a recording's entries without their tenant, so a run or a marker has to lead to them. */
  async function eraseItem(item: Item): Promise<void> {
    const key = String(item.tenant ?? item.sk);
    const tenant = tenantFromKey(key);
    if (tenant.organisationId !== organisationId || tenant.projectId !== (projectId ?? tenant.projectId)) return;
    const remove = (): Promise<boolean> => table.remove(item);
    await eraseObjects(key);
    if (item.pk.startsWith(ENTRY_PREFIX)) {
      await eraseRecording(item.pk);
    } else if (item.pk.startsWith(RUN_PREFIX)) {
      await eraseRecording(ENTRY_PREFIX + item.recording);
      await erase('runs', remove);
    } else if (item.pk.startsWith(MARKER_PREFIX)) {
      const recordings: string[] = JSON.parse(String(item.mediaKeys ?? '[]'));
      await Promise.all(recordings.map((recording) => eraseRecording(ENTRY_PREFIX + recordingKey(tenant, recording))));
      await erase('blocks', remove);
    } else if (item.pk.startsWith('token#') && !JSON.parse(String(item.head)).operator) {
      await once(item.pk, () => erase(item.owner ? 'tokens' : undefined, remove));
    } else if (item.tenant !== undefined) {
      // Its rows at a destination that it shares with others, such as its held stages.
      await erase(undefined, remove);
    }
  }

  async function pass(): Promise<number> {
    [seen, found] = [new Map(), 0];
    // Tokens and destinations come first, so that nothing more comes in or goes out.
    const listed = await tokens.list(scope);
    await Promise.all(listed.map((token) => once(`token#${token.id}`, () => eraseListed(token))));
    for await (const { id, deleted } of destinations.everSet(scope)) {
      await erase(deleted ? undefined : 'destinations', () => destinations.erase(id));
    }
    // No index holds an organisation's projects, or its markers.
    for await (const items of pagesOf(table, { filter: mayBelongTo(scope) })) {
      await Promise.all(items.map(eraseItem));
      onProgress?.(counts);
    }
    for (const tenant of tenants) await eraseObjects(tenant);
    return found;
  }

  /** The index may still show a token that the last pass deleted. */
  async function eraseListed({ id, tenant }: { id: string; tenant: Tenant }): Promise<void> {
    const { record } = await inTurn(() => tokens.load(id, tenant));
    if (record) await erase('tokens', () => tokens.remove(record));
  }

  return { counts, pass };
}

/** A tenant's key is base64url, whose last characters also depend on the bytes that follow. */
function mayBelongTo({ organisationId, projectId = '' }: PurgeScope): Expression {
  const bytes = Buffer.byteLength(`${organisationId}\0${projectId}`);
  const start = tenantKey({ organisationId, projectId }).slice(0, Math.floor((bytes * 4) / 3));
  return { text: 'begins_with(#sk, :start) OR begins_with(#tenant, :start)', values: { start } };
}
