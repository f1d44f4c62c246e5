import { allOrFirstError } from '../contract/concurrency.ts';
import { parseJson } from '../contract/json.ts';
import { removeRow } from '../delivery/backlog.ts';
import { updateRun } from '../runs/update.ts';
import { isOverdue } from '../workflow/routing.ts';
import { awaitsRouting, expiryOf, hasExpired, holdsUnstoredBlocks, isOpen, type Run } from '../workflow/run.ts';
import type { EngineBackend } from './backend.ts';
import { giveUpTurn } from './gates.ts';

// What a stored run owes to other stores. The run stays due until the engine has done it, and all of it can be repeated.

/** Does what must be done before the run's outcomes count as routed. `done` spares a repeat after a lost race. */
export async function carryOutEffects(runtime: EngineBackend, run: Run, now: number, done: Set<string>): Promise<void> {
  const { documents, media } = runtime;
  for (const stage of run.stages) {
    // A stage times out and is routed in one write, so its row goes as soon as it is overdue.
    if (!stage.held || done.has(stage.held.row) || (isOpen(stage) && !isOverdue(stage, now))) continue;
    await removeRow(runtime, stage.held.destination.id, stage.held.row, run.tenant);
    done.add(stage.held.row);
  }
  for (const stage of run.stages.filter(holdsUnstoredBlocks)) {
    if (done.has(stage.by + stage.operation)) continue;
    const { entriesOf } = await import('../blocks/envelope.ts');
    const entries = entriesOf(parseJson(await documents.read(stage.result)), run);
    const writer = { runId: run.runId, operation: stage.operation };
    await allOrFirstError(
      entries.map((entry) => media.upsert(run, entry, stage.endedAt, writer, runtime.config.blockRetentionMs)),
    );
    done.add(stage.by + stage.operation);
  }
  for (const stage of run.stages.filter(awaitsRouting)) {
    const turn = `turn ${stage.operation} ${stage.turn?.since}`;
    if (!done.has(turn)) await giveUpTurn(runtime, run, stage);
    done.add(turn);
  }
  const owed = run.events ?? [];
  // A listing says how the stage stands now, so a later revision needs its own.
  const unlisted = owed.filter(({ type, name }) => type === 'setback' && !done.has(`${name} ${run.revision}`));
  if (unlisted.length > 0) {
    const stages = unlisted.flatMap(({ name }) => run.stages[Number(name.slice(1))] ?? []);
    await (await import('../delivery/health/list-setbacks.ts')).listSetbacks(runtime, run, stages);
    for (const { name } of unlisted) done.add(`${name} ${run.revision}`);
  }
  // Last, so that whoever hears of a run's end finds its blocks.
  const events = owed.filter((event) => event.type !== 'setback').filter(({ name }) => !done.has(name));
  if (events.length > 0) await (await import('../events/publish.ts')).publishRunEvents(runtime, run, events);
  for (const { name } of events) done.add(name);
}

/** Marks the run first: a retry that races its expiry then either wins with all its documents, or is refused. */
export async function deleteExpired(runtime: EngineBackend, seen: Run): Promise<void> {
  const { run, status } = await updateRun(runtime, seen, (current, { now }) =>
    hasExpired(current, now) && !current.deleting
      ? { ...current, deleting: true, revision: current.revision + 1 }
      : current,
  );
  if (status === 'gone' || !run.deleting) return;
  await runtime.documents.purge(run, expiryOf(run) ?? 0);
  await runtime.usage.keep(run);
  await runtime.runs.remove(run);
}
