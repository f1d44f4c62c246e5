import { allOrFirstError } from '../contract/concurrency.ts';
import { hash } from '../contract/identities.ts';
import { wakeText } from '../contract/messages.ts';
import { drainMessage } from '../destinations/backlog.ts';
import type { Backend, Runtime } from '../functions/runtime.ts';
import { DUE_SHARDS, tenantKey } from '../platform/layout.ts';
import { sweepRemovals } from './removals.ts';

/** Wakes the engine for every run and backlog that is due. The engine decides from what is stored whether it really is. */
export async function sweep(runtime: Runtime, hasTime: () => boolean): Promise<void> {
  const now = Date.now();
  const shards = Array.from({ length: DUE_SHARDS }, (_, shard) => sweepShard(runtime, shard, now, hasTime));
  const counts = await allOrFirstError([...shards, sweepBacklogs(runtime, now), sweepRemovals(runtime, now, hasTime)]);
  const woken = counts.reduce((sum, count) => sum + count, 0);
  runtime.count('Sweeps');
  if (woken > 0) runtime.log.info('woke what was due', { woken });
}

async function sweepBacklogs({ states, queues, count }: Backend, now: number): Promise<number> {
  let woken = 0;
  for await (const ids of states.due(now)) {
    await queues.sendAll(
      queues.workflows,
      ids.map((destination) => drainMessage({ destination })),
    );
    woken += ids.length;
  }
  count('DestinationsDown', (await states.troubled('down')).length);
  return woken;
}

async function sweepShard(backend: Backend, shard: number, now: number, hasTime: () => boolean): Promise<number> {
  const { runIndex, queues, repairAfterMs } = backend;
  // While the engine is behind, a run stays due: it gets one wake in each such period, not one from each sweep.
  const period = String(Math.floor(now / repairAfterMs));
  let woken = 0;
  for await (const due of runIndex.due(shard, now)) {
    const wakes = due.map(({ runId, tenant, dueAt }) => ({
      body: wakeText({ runId, tenant }),
      group: runId,
      deduplicationId: hash(tenantKey(tenant), runId, String(dueAt), period),
    }));
    await queues.sendAll(queues.workflows, wakes);
    woken += wakes.length;
    if (!hasTime()) break;
  }
  return woken;
}
