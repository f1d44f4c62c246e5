import { allOrFirstError } from '../contract/concurrency.ts';
import { drainText, pumpText } from '../contract/messages.ts';
import { DUE_SHARDS } from '../platform/layout.ts';
import { wakeOf } from '../runs/wake.ts';
import type { EngineBackend } from './backend.ts';
import { sweepRemovals } from './removals.ts';

/** Wakes the engine for every run that is due, and the pump of every share. They decide from what is stored whether it is. */
export async function sweep(runtime: EngineBackend, hasTime: () => boolean): Promise<void> {
  const now = Date.now();
  const shards = Array.from({ length: DUE_SHARDS }, (_, shard) => sweepShard(runtime, shard, now, hasTime));
  const counts = await allOrFirstError([...shards, sweepBacklogs(runtime, now), sweepRemovals(runtime, now, hasTime)]);
  const woken = counts.reduce((sum, count) => sum + count, 0);
  runtime.count('Sweeps');
  if (woken > 0) runtime.log.info('woke what was due', { woken });
}

async function sweepBacklogs(
  { rosters, oldDrains, states, queues, count }: EngineBackend,
  now: number,
): Promise<number> {
  const old = await oldDrains.list();
  await queues.sendAll(
    queues.runs,
    old.map((id) => ({ body: drainText(id), group: id })),
  );
  let woken = old.length;
  for await (const shares of rosters.due(now)) {
    await queues.sendAll(
      queues.pumps,
      shares.map((share) => ({ body: pumpText(share), group: share })),
    );
    woken += shares.length;
  }
  count('DestinationsDown', (await states.troubled('down')).length);
  return woken;
}

async function sweepShard(backend: EngineBackend, shard: number, now: number, hasTime: () => boolean): Promise<number> {
  const { runIndex, queues } = backend;
  let woken = 0;
  for await (const due of runIndex.due(shard, now)) {
    await queues.sendAll(queues.runs, due.map(wakeOf));
    woken += due.length;
    if (!hasTime()) break;
  }
  return woken;
}
