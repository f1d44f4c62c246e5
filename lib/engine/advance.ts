import { allOrFirstError } from '../contract/concurrency.ts';
import { StageFailure } from '../contract/errors.ts';
import { newNonce } from '../contract/identities.ts';
import { holdPulled } from '../delivery/backlog.ts';
import { findTargets } from '../delivery/targets.ts';
import { planOf } from '../runs/plans.ts';
import { settleStage } from '../runs/settle.ts';
import { updateRun } from '../runs/update.ts';
import { withoutEvents } from '../workflow/events.ts';
import { preparePatterns } from '../workflow/patterns.ts';
import { withheld } from '../workflow/replay.ts';
import { isOverdue, route } from '../workflow/routing.ts';
import { type Actor, awaitsRouting, hasExpired, isOpen, type OpenStage, type Run, sendingOf } from '../workflow/run.ts';
import { amendDispatch, isWaiting, needsEngine, nextDue } from '../workflow/transitions.ts';
import type { EngineBackend } from './backend.ts';
import { testConditions } from './conditions.ts';
import { sendDispatch, sendingName } from './dispatch.ts';
import { carryOutEffects, deleteExpired } from './effects.ts';
import { passGates } from './gates.ts';
import { needsRepair, reconcile } from './reconcile.ts';

export interface AdvanceOptions {
  /** The nonce under which the caller has already committed dispatches. */
  readonly nonce?: string;
  /** Someone may have died between a commit and its send: send every dispatch that is not known to be sent. */
  readonly resend?: boolean;
  /** The run may be stale, so only a write can show that there is nothing to do. */
  readonly unverified?: boolean;
}

/**
 * The engine's work on a run: it does what the stored run owes, then commits the next step, until there is none. So
 * a dispatch is stored before it is sent, and blocks are stored before their result is routed.
 */
export async function advance(runtime: EngineBackend, seen: Run, options: AdvanceOptions = {}): Promise<void> {
  const { nonce = newNonce(), resend = false } = options;
  const sent = new Set<string>();
  const carriedOut = new Set<string>();
  const isOwed = (stage: OpenStage, now: number): boolean =>
    sendingOf(stage.dispatch).by === nonce || resend || needsRepair(runtime, stage, now);

  let unverified = options.unverified ?? false;
  let run = seen;
  for (;;) {
    const now = Date.now();
    await carryOutEffects(runtime, run, now, carriedOut);
    if (!unverified) {
      if (hasExpired(run, now)) return deleteExpired(runtime, run);
      const before = run;
      run = await reconcile(runtime, await passGates(runtime, run, nonce), nonce);
      const unsent = run.stages
        .filter(isOpen)
        .filter((stage) => !stage.dispatch.sent && !isOverdue(stage, now) && isOwed(stage, now));
      run = await sendAll(
        runtime,
        run,
        unsent.filter((stage) => !sent.has(messageOf(stage))),
      );
      for (const stage of unsent) sent.add(messageOf(stage));
      if (run !== before) continue;
    }

    // A step is for the run whose effects are done. After a lost race, they come first again.
    const done = run;
    const step = (current: Run, actor: Actor): Promise<Run> | Run =>
      current === done ? nextStep(runtime, current, { ...actor, now }, { sent, unverified }) : current;
    const update = await updateRun(runtime, run, step, nonce);
    if (update.status === 'gone' || update.run === run) return;
    run = update.run;
    unverified = false;
  }
}

function messageOf({ operation, dispatch }: OpenStage): string {
  return `${operation}#${sendingName(dispatch)}`;
}

/** A stage that can never be sent fails, and the run is returned as it then stands. */
async function sendAll(runtime: EngineBackend, run: Run, stages: readonly OpenStage[]): Promise<Run> {
  let latest = run;
  const send = async (stage: OpenStage): Promise<void> => {
    try {
      await sendDispatch(runtime, run, stage);
    } catch (error) {
      if (!(error instanceof StageFailure)) throw error;
      const address = { operation: stage.operation, round: stage.dispatch.round };
      latest = (await settleStage(runtime, run, address, { state: 'failed', reason: error.message })).run;
    }
  };
  await allOrFirstError(stages.map(send));
  return latest;
}

async function nextStep(
  runtime: EngineBackend,
  run: Run,
  actor: Actor,
  { sent, unverified }: { sent: ReadonlySet<string>; unverified: boolean },
): Promise<Run> {
  // Recording a send costs a write, so only a repair does it. A fresh dispatch usually ends before it is due.
  const next = run.stages
    .filter(isOpen)
    .filter((stage) => !stage.dispatch.sent && needsRepair(runtime, stage, actor.now) && sent.has(messageOf(stage)))
    .reduce((marked, stage) => amendDispatch(marked, stage, { sent: true }), withoutEvents(run));
  if (needsEngine(run) || run.stages.some((stage) => awaitsRouting(stage) || isOverdue(stage, actor.now))) {
    return routeRun(runtime, next, actor);
  }
  const isSettled = next === run && !unverified && run.dueAt === nextDue(run, runtime.repairAfterMs);
  return isSettled ? run : { ...next, revision: next.revision + 1 };
}

async function routeRun(runtime: EngineBackend, seen: Run, actor: Actor): Promise<Run> {
  const plan = await planOf(runtime.documents, seen);
  await preparePatterns([plan]);
  const { run, knowledge } = await testConditions(runtime.documents, seen, plan);
  if (!knowledge) return { ...run, revision: run.revision + 1 };
  const waiting = run.stages.filter(isWaiting).map(({ operation }) => operation);
  const targetOf = withheld(run, await findTargets(runtime, run, waiting));
  return holdPulled(runtime, route(run, { ...actor, ...knowledge, targetOf }));
}
