import { dueIn, tenantFromKey, tenantKey } from '../platform/layout.ts';
import { type Item, type Key, pagesOf, type Table } from '../platform/table.ts';
import { labelHash } from './entries.ts';
import type { Extent } from './removal.ts';

/** A run that an erasure has deleted, and whose objects and destinations it must still be able to find. */
export interface ErasedRun {
  readonly runId: string;
  readonly startedAt: number;
  readonly workflowId: string;
  /** Those of its stages that were forwarded. */
  readonly operations: readonly string[];
}

/** The erasures that are not finished. None holds its recording's key. */
export interface Erasures {
  /** Stores it, or makes it due at another time. A later erasure of the same extent stays as it is. */
  schedule(extent: Extent, dueAt: number): Promise<void>;
  due(now: number): AsyncGenerator<Extent[]>;
  addRun(extent: Extent, run: ErasedRun): Promise<void>;
  runsOf(extent: Extent): Promise<ErasedRun[]>;
  finish(extent: Extent): Promise<void>;
}

const PREFIX = 'erasure#';
const SHARD = 'erasures';

function keyOf({ recording, replay }: Extent, sk = 'task'): Key {
  return { pk: `${PREFIX}${recording}${replay === undefined ? '' : `#${labelHash(replay)}`}`, sk };
}

export function createErasures(table: Table): Erasures {
  async function runRows(extent: Extent): Promise<Item[]> {
    const where = { text: '#pk = :pk AND begins_with(#sk, :sk)', values: keyOf(extent, 'run#') };
    return (await Array.fromAsync(pagesOf(table, { where }))).flat();
  }

  return {
    async schedule(extent, dueAt) {
      const { tenant, recording, replay, at } = extent;
      // `recording` is the key of an index.
      const task = { ...keyOf(extent), tenant: tenantKey(tenant), of: recording, replay, at, dueShard: SHARD, dueAt };
      await table.put(task, { text: 'attribute_not_exists(#pk) OR #at <= :at', values: { at } });
    },

    async *due(now) {
      for await (const keys of pagesOf(table, { ...dueIn(SHARD, now), limit: 50 })) {
        yield (await table.getAll(keys)).flatMap((task) => (task ? extentOf(task) : []));
      }
    },

    async addRun(extent, run) {
      const key = keyOf(extent, `run#${run.runId}#${run.startedAt}`);
      await table.put({ ...key, tenant: tenantKey(extent.tenant), run: JSON.stringify(run) });
    },

    runsOf: async (extent) => (await runRows(extent)).map(({ run }) => JSON.parse(String(run))),

    async finish(extent) {
      if ((await table.get(keyOf(extent)))?.at !== extent.at) return;
      for (const row of await runRows(extent)) await table.remove(row);
      await table.remove(keyOf(extent), { text: '#at = :at', values: { at: extent.at } });
    },
  };
}

function extentOf({ tenant, of, replay, at }: Item): Extent {
  return { tenant: tenantFromKey(String(tenant)), recording: String(of), replay: replay?.toString(), at: Number(at) };
}
