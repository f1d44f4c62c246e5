import { newNonce } from '../contract/identities.ts';
import { pauseAfterConflict } from '../platform/conflicts.ts';
import { oweEvents } from '../workflow/events.ts';
import { type Actor, hasEnded, isOpen, type Run } from '../workflow/run.ts';
import { oweSetbacks } from '../workflow/setbacks.ts';
import type { Backend } from './backend.ts';
import { reportChanges } from './report.ts';
import { wakeEngine } from './wake.ts';

/**
 * Gives the run as it should be, or the same run to leave it alone. It is called again after each lost race. It may
 * read and store documents, which are immutable, and has no other effect.
 */
export type Transition = (run: Run, actor: Actor) => Run | Promise<Run>;

export interface Update {
  /** The run as last seen. */
  readonly run: Run;
  /** `gone`: the run has been deleted. */
  readonly status: 'written' | 'unchanged' | 'gone';
}

/**
 * The one writer of a stored run. It applies a transition and commits it, until that succeeds or nothing is left to
 * change. Then it reports what it wrote, and wakes the engine if the run owes work. The commit also holds the
 * events that the change causes and when the run is due, so that the sweeper makes up for whatever a crash
 * leaves out.
 */
export async function updateRun(
  backend: Backend,
  seen: Run,
  transition: Transition,
  nonce = newNonce(),
): Promise<Update> {
  let run = seen;
  for (let tries = 1; ; await pauseAfterConflict(tries++)) {
    const now = Date.now();
    const next = await transition(run, { now, nonce });
    if (next === run) return unchanged(backend, run);
    const written = await backend.runs.commit(run, oweSetbacks(run, oweEvents(run, next, backend.eventTypes), now));
    if (written) return committed(backend, run, written, nonce);

    const current = await backend.runs.get(run);
    if (current?.startedAt !== run.startedAt) return { run, status: 'gone' };
    // The SDK repeats a write whose answer was lost, and then reports the repeat's failed condition.
    if (marksOf(current, nonce) > marksOf(run, nonce)) return committed(backend, run, current, nonce);
    run = current;
  }
}

/** Stores a new run, or finds the one that has its id. */
export async function createRun(backend: Backend, run: Run, nonce: string): Promise<Update | undefined> {
  const created = await backend.runs.create(oweEvents(undefined, run, backend.eventTypes));
  const stored = created ?? (await backend.runs.get(run));
  if (!stored) return undefined;
  if (created || marksOf(stored, nonce) > 0) return committed(backend, undefined, stored, nonce);
  // Whoever opened it may have died before it told the engine.
  await wakeEngine(backend, stored, () => true);
  return { run: stored, status: 'unchanged' };
}

async function committed(backend: Backend, before: Run | undefined, run: Run, nonce: string): Promise<Update> {
  reportChanges(backend, before, run, nonce);
  if (run.revision !== before?.revision && !isEngineComing(before, run, nonce))
    await wakeEngine(backend, run, ({ by }) => by === nonce);
  return { run, status: 'written' };
}

/**
 * An event that was owed before has had its wake, and the engine cannot strike it off without seeing this write too.
 * So the failures of a wide run call one engine, and not one each to do the same work. A new dispatch needs its own wake.
 */
function isEngineComing(before: Run | undefined, run: Run, nonce: string): boolean {
  const isStillOwed = before?.events?.some((old) =>
    run.events?.some(({ name, at }) => name === old.name && at === old.at),
  );
  return isStillOwed === true && !run.stages.some((stage) => isOpen(stage) && stage.dispatch.by === nonce);
}

/** A repeated request finds its work done, but the one that did it may have died before it told the engine. */
async function unchanged(backend: Backend, run: Run): Promise<Update> {
  await wakeEngine(backend, run);
  return { run, status: 'unchanged' };
}

/** How many dispatches, outcomes and endings of the run were written under this nonce. */
function marksOf({ stages, endedBy }: Run, nonce: string): number {
  const marks = stages.flatMap((stage) =>
    'dispatch' in stage
      ? [stage.dispatch.by, stage.dispatch.again?.by, hasEnded(stage) && stage.by]
      : stage.gate?.dispatch.by,
  );
  return [...marks, endedBy].filter((mark) => mark === nonce).length;
}
