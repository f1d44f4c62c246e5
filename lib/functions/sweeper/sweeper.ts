import { hash } from '../../contract/identities.ts';
import { wakeText } from '../../contract/messages.ts';
import { allOrFirstError } from '../../runtime/concurrency.ts';
import type { Backend } from '../../runtime/runtime.ts';
import { DUE_SHARDS, tenantKey } from '../../store/layout.ts';

/** Wakes the engine for every run that is due. The engine decides from the stored run whether it really is. */
export async function sweep(backend: Backend, hasTime: () => boolean): Promise<void> {
  const now = Date.now();
  const shards = await allOrFirstError(
    Array.from({ length: DUE_SHARDS }, (_, shard) => sweepShard(backend, shard, now, hasTime)),
  );
  const woken = shards.reduce((sum, count) => sum + count, 0);
  backend.count('Sweeps');
  if (woken > 0) backend.log.info('woke due runs', { runs: woken });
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
