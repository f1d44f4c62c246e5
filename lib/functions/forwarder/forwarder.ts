import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND } from '../../contract/duration.ts';
import { StageFailure } from '../../contract/errors.ts';
import type { StageMessage } from '../../contract/messages.ts';
import { finishDelivery } from '../../delivery/record.ts';
import { destinationOf } from '../../delivery/targets.ts';
import { admit, turnLostTo } from '../../destinations/admission.ts';
import { isPulled } from '../../destinations/backlog.ts';
import { lanesOf, parseLane } from '../../destinations/lanes.ts';
import { attemptsOf } from '../../runs/attempts.ts';
import { settleStage } from '../../runs/settle.ts';
import { updateRun } from '../../runs/update.ts';
import { wakeEngine } from '../../runs/wake.ts';
import { isOverdue } from '../../workflow/routing.ts';
import type { OpenStage, Run } from '../../workflow/run.ts';
import { amendDispatch, openStageAt } from '../../workflow/transitions.ts';
import { attempt } from './attempt.ts';
import { hold } from './hold.ts';
import type { Arrival, Job } from './job.ts';
import type { ForwarderRuntime } from './runtime.ts';

/** SQS looks only 120,000 messages ahead for a free group, so a lane that is this far behind moves to the backlog. */
const FAR_BEHIND = 5 * MINUTE;
/** What an attempt needs besides its destination's timeout: to wait for a turn, and to be recorded. */
const MARGIN = 15 * SECOND;

/**
 * Delivers one dispatch, or holds it. The stored attempts, not the message, say what is next, so a repeated message
 * neither delivers again nor cuts a back-off short. Returns the milliseconds after which the message is to come back.
 */
export async function forward(
  runtime: ForwarderRuntime,
  message: StageMessage,
  arrival: Arrival,
): Promise<number | undefined> {
  const run = await runtime.runs.get(message);
  if (!run) return undefined;
  const stage = openStageAt(run, message);
  if (!stage || isOverdue(stage, Date.now())) {
    // Our last handler may have written the outcome and died before it told the engine.
    if (arrival.receives > 1) await wakeEngine(runtime, run);
    return undefined;
  }
  try {
    return await forwardStage(runtime, run, stage, message, arrival);
  } catch (error) {
    if (!(error instanceof StageFailure)) throw error;
    const address = { operation: stage.operation, round: stage.dispatch.round };
    await settleStage(runtime, run, address, { state: 'failed', reason: error.message });
    return undefined;
  }
}

async function forwardStage(
  runtime: ForwarderRuntime,
  run: Run,
  stage: OpenStage,
  message: StageMessage,
  arrival: Arrival,
): Promise<number | undefined> {
  const address = { operation: stage.operation, round: stage.dispatch.round };
  const attempts = await attemptsOf(runtime.documents, run, stage);
  const last = attempts.at(-1);
  if (last && last.retryAt === undefined) {
    // Version 0.1.0 wrote the outcome apart from the last attempt, and may have died between the two.
    await updateRun(runtime, run, (current, actor) => finishDelivery(runtime, current, address, attempts, actor));
    return undefined;
  }

  const release = message.release && message.release.attempts >= attempts.length ? message.release : undefined;
  const wait = release ? 0 : (last?.retryAt ?? 0) - Date.now();
  if (wait > 0 && !parseLane(arrival.group)) return wait;
  // The backlog has the stage, and this message is a repeat.
  if (stage.held && !release) return undefined;

  const { binding, listing } = await destinationOf(runtime, run, stage);
  if (stage.dispatch.mode !== 'callback' && stage.dispatch.mode !== 'delivered') {
    // It was dispatched before its binding was deployed: it takes that binding's mode, and starts over.
    await updateRun(runtime, run, (current) => amendDispatch(current, address, { mode: binding.completionMode }));
    return 0;
  }
  await runtime.monitor.noteProject(listing, run.tenant);
  const job = { arrival, release, run, stage, address, attempts, binding, listing };
  if (isPulled(listing)) return hold(runtime, job, 'pull');
  return wait > 0 ? hold(runtime, job, 'backOff') : admitAndAttempt(runtime, job);
}

async function admitAndAttempt(runtime: ForwarderRuntime, job: Job): Promise<number | undefined> {
  const { arrival, release, listing } = job;
  if (!hasTurn(runtime, job) || Date.now() + listing.timeoutMs + MARGIN > arrival.endsAt)
    return hold(runtime, job, 'turn');
  // Whatever made the drain release this stage is newer than what may be cached.
  const state = await runtime.monitor.stateOf(listing.id, release && arrival.sentAt);
  const admission = await admit(runtime.states, listing, state, release);
  if ('hold' in admission) return hold(runtime, job, admission.hold);
  if (admission.at <= Date.now()) return attempt(runtime, job);
  await sleep(admission.at - Date.now());
  const cause = turnLostTo(listing, { admitted: state, latest: await runtime.monitor.stateOf(listing.id) }, release);
  return cause ? hold(runtime, job, cause) : attempt(runtime, job);
}

/** Only a message in one of its destination's lanes goes out. Any other is older than the limits, or than lanes. */
function hasTurn({ config }: ForwarderRuntime, { arrival, release, listing, stage }: Job): boolean {
  const lanes = lanesOf(config, listing, stage.operation);
  // Nothing else goes to a destination that is being probed.
  if (!lanes || release?.probe) return true;
  const own = parseLane(arrival.group);
  return (
    own?.id === listing.id &&
    own.lane < lanes.count &&
    (release !== undefined || Date.now() - arrival.sentAt < FAR_BEHIND)
  );
}
