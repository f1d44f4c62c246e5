import { queueFor } from '../config/bindings.ts';
import { endLease, noteSilence } from '../delivery/leases.ts';
import { findTargets } from '../delivery/targets.ts';
import { attemptsOf, isDelivered } from '../runs/attempts.ts';
import { updateRun } from '../runs/update.ts';
import { type Actor, isOpen, leaseOf, type OpenStage, type Run, sendingOf } from '../workflow/run.ts';
import { silenceDue } from '../workflow/setbacks.ts';
import { amendDispatch, settle } from '../workflow/transitions.ts';
import type { EngineBackend } from './backend.ts';

/** A dispatch can outlive its worker, and the configuration that it was made under. This brings a run's open stages in line. */
export async function reconcile(runtime: EngineBackend, seen: Run, nonce: string): Promise<Run> {
  const reconcileAll = async (run: Run, actor: Actor): Promise<Run> => {
    let next = run;
    for (const stage of run.stages.filter(isOpen)) next = await reconcileStage(runtime, next, stage, actor);
    return next;
  };
  return (await updateRun(runtime, seen, reconcileAll, nonce)).run;
}

/** Whether a dispatch has been open for so long that the engine makes sure of its message. */
export function needsRepair({ repairAfterMs }: EngineBackend, { dispatch }: OpenStage, now: number): boolean {
  return sendingOf(dispatch).at + repairAfterMs <= now;
}

export function notDeployed(operation: string): string {
  return `its queue is gone; add services.${operation} to the configuration, and retry`;
}

async function reconcileStage(runtime: EngineBackend, run: Run, stage: OpenStage, actor: Actor): Promise<Run> {
  const { config, documents, repairAfterMs } = runtime;
  const { operation, dispatch } = stage;
  if ((leaseOf(run, stage)?.until ?? Number.POSITIVE_INFINITY) <= actor.now)
    return endLease(runtime, run, stage, actor);
  if ((silenceDue(stage) ?? Number.POSITIVE_INFINITY) <= actor.now)
    return reconcileStage(runtime, ...(await noteSilence(documents, run, stage, actor.now)), actor);
  if (queueFor(config, operation) === undefined) {
    // During a deployment, a function with a newer configuration may have opened the run.
    if (actor.now < dispatch.at + repairAfterMs) return run;
    // A worker that has the invocation needs no queue to answer.
    if (await isDelivered(documents, run, stage)) return run;
    return settle(run, stage, { state: 'failed', reason: notDeployed(operation) }, actor);
  }
  if (dispatch.sent) return run;
  // A stage that was delivered has had its message, so its repair only has to say so.
  if (needsRepair(runtime, stage, actor.now) && (await isDelivered(documents, run, stage)))
    return amendDispatch(run, stage, { sent: true });
  if (dispatch.round === 1) return run;
  // Whoever retries a stage may have no configuration, so the retry takes today's target here, before it is sent.
  const target = (await findTargets(runtime, run, [operation]))(operation);
  if ('skip' in target || (target.mode === dispatch.mode && target.destination === dispatch.destination)) return run;
  if ((await attemptsOf(documents, run, stage)).length > 0) return run;
  return amendDispatch(run, stage, { destination: undefined, lane: undefined, ...target });
}
