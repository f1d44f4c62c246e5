import { parseJson } from '../contract/json.ts';
import { allOrFirstError } from '../runtime/concurrency.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { hasExpired, holdsUnstoredBlocks, type Run } from '../workflow/run.ts';
import { updateRun } from './update.ts';

// What a stored run owes to other stores. The run stays due until the engine has done it, and all of it can be repeated.

/** Does what must be done before the run's outcomes count as routed. `done` spares a repeat after a lost race. */
export async function carryOutEffects({ documents, media }: Runtime, run: Run, done: Set<string>): Promise<void> {
  for (const stage of run.stages.filter(holdsUnstoredBlocks)) {
    if (done.has(stage.by + stage.operation)) continue;
    const { entriesOf } = await import('../blocks/envelope.ts');
    const entries = entriesOf(parseJson(await documents.read(stage.result)), run);
    await allOrFirstError(entries.map((entry) => media.upsert(run, entry, stage.endedAt)));
    done.add(stage.by + stage.operation);
  }
}

/** Marks the run first: a retry that races its expiry then either wins with all its documents, or is refused. */
export async function deleteExpired(runtime: Runtime, seen: Run): Promise<void> {
  const { run, status } = await updateRun(runtime, seen, (current, { now }) =>
    hasExpired(current, now) && !current.deleting
      ? { ...current, deleting: true, revision: current.revision + 1 }
      : current,
  );
  if (status === 'gone' || !run.deleting) return;
  await runtime.documents.purge(run);
  await runtime.runs.remove(run);
}
