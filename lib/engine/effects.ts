import { allOrFirstError } from '../contract/concurrency.ts';
import { parseJson } from '../contract/json.ts';
import { removeFromBacklog } from '../destinations/backlog.ts';
import type { Runtime } from '../functions/runtime.ts';
import { updateRun } from '../runs/update.ts';
import { isOverdue } from '../workflow/routing.ts';
import { hasExpired, holdsUnstoredBlocks, isOpen, type Run } from '../workflow/run.ts';

// What a stored run owes to other stores. The run stays due until the engine has done it, and all of it can be repeated.

/** Does what must be done before the run's outcomes count as routed. `done` spares a repeat after a lost race. */
export async function carryOutEffects(runtime: Runtime, run: Run, now: number, done: Set<string>): Promise<void> {
  const { documents, media } = runtime;
  for (const stage of run.stages) {
    // A stage times out and is routed in one write, so its row goes as soon as it is overdue.
    if (!stage.held || done.has(stage.held.row) || (isOpen(stage) && !isOverdue(stage, now))) continue;
    await removeFromBacklog(runtime, stage.held.destination.id, stage.held.row);
    done.add(stage.held.row);
  }
  for (const stage of run.stages.filter(holdsUnstoredBlocks)) {
    if (done.has(stage.by + stage.operation)) continue;
    const { entriesOf } = await import('../blocks/envelope.ts');
    const entries = entriesOf(parseJson(await documents.read(stage.result)), run);
    const writer = { runId: run.runId, operation: stage.operation };
    await allOrFirstError(entries.map((entry) => media.upsert(run, entry, stage.endedAt, writer)));
    done.add(stage.by + stage.operation);
  }
  // Last, so that whoever hears of a run's end finds its blocks.
  const events = run.events?.filter(({ name }) => !done.has(name)) ?? [];
  if (events.length > 0) await (await import('../events/publish.ts')).publishRunEvents(runtime, run, events);
  for (const { name } of events) done.add(name);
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
