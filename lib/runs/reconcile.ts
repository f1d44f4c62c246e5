import { modeFor, queueFor } from '../config/bindings.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { type Actor, isOpen, type OpenStage, type Run } from '../workflow/run.ts';
import { amendDispatch, settle } from '../workflow/transitions.ts';
import { attemptsOf } from './attempts.ts';
import { updateRun } from './update.ts';

/** A dispatch can outlive the configuration that it was made under. This brings a run's open stages in line. */
export async function reconcile(runtime: Runtime, seen: Run, nonce: string): Promise<Run> {
  const reconcileAll = async (run: Run, actor: Actor): Promise<Run> => {
    let next = run;
    for (const stage of run.stages.filter(isOpen)) next = await reconcileStage(runtime, next, stage, actor);
    return next;
  };
  return (await updateRun(runtime, seen, reconcileAll, nonce)).run;
}

export function notDeployed(operation: string): string {
  return `its queue is gone; add services.${operation} to the configuration, and retry`;
}

async function reconcileStage(
  { config, documents, repairAfterMs }: Runtime,
  run: Run,
  stage: OpenStage,
  actor: Actor,
): Promise<Run> {
  const { operation, dispatch } = stage;
  if (queueFor(config, operation) === undefined) {
    // During a deployment, a function with a newer configuration may have opened the run.
    if (actor.now < dispatch.at + repairAfterMs) return run;
    // A worker that has the invocation needs no queue to answer.
    if ((await attemptsOf(documents, run, stage)).at(-1)?.outcome === 'delivered') return run;
    return settle(run, stage, { state: 'failed', reason: notDeployed(operation) }, actor);
  }
  // Whoever retries a stage may have no configuration, so the retry takes today's mode here, before it is sent.
  const mode = modeFor(config, run, operation);
  if (dispatch.round === 1 || dispatch.sent || dispatch.mode === mode) return run;
  return (await attemptsOf(documents, run, stage)).length > 0 ? run : amendDispatch(run, stage, { mode });
}
