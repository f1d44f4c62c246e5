import { bindingFor } from '../../config/bindings.ts';
import type { Binding } from '../../config/config.ts';
import { DeadLetter, StageFailure } from '../../contract/errors.ts';
import { executionIdOf, hash } from '../../contract/identities.ts';
import { parseMessage } from '../../contract/messages.ts';
import { quote } from '../../contract/text.ts';
import type { Listing } from '../../destinations/directory.ts';
import { attemptOf } from '../../destinations/retries.ts';
import type { Sender } from '../../destinations/senders.ts';
import { traceparentOf } from '../../destinations/traceparent.ts';
import { attemptsOf, withAttempt } from '../../runs/attempts.ts';
import { invocationBody } from '../../runs/invocation.ts';
import { type NewOutcome, settleStage } from '../../runs/settle.ts';
import { updateRun } from '../../runs/update.ts';
import { wakeEngine } from '../../runs/wake.ts';
import type { Received } from '../../runtime/batch.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { runFields } from '../../runtime/telemetry.ts';
import type { Attempt, OpenStage, Run } from '../../workflow/run.ts';
import { amendDispatch, openStageAt } from '../../workflow/transitions.ts';

export interface ForwarderRuntime extends Runtime {
  readonly callbackBaseUrl: string;
  senderFor(listing: Listing): Promise<Sender>;
}

/**
 * Delivers one dispatch. The stored attempts, not the message, say what is next, so a repeated message neither
 * delivers again nor cuts a back-off short. Returns the milliseconds until the next attempt, if one follows.
 */
export async function forward(runtime: ForwarderRuntime, received: Received): Promise<number | undefined> {
  const message = parseMessage(received.body);
  if (message.kind !== 'stage') throw new DeadLetter('invalid_message', 'this belongs on the workflows queue');
  const run = await runtime.runs.get(message);
  if (!run) return undefined;
  const stage = openStageAt(run, message);
  if (!stage) {
    // Our last handler may have written the outcome and died before it told the engine.
    if (received.receives > 1) await wakeEngine(runtime, run);
    return undefined;
  }
  try {
    return await deliverStage(runtime, run, stage);
  } catch (error) {
    if (!(error instanceof StageFailure)) throw error;
    return end(runtime, run, stage, { state: 'failed', reason: error.message });
  }
}

async function deliverStage(runtime: ForwarderRuntime, seen: Run, stage: OpenStage): Promise<number | undefined> {
  const { operation, dispatch } = stage;
  const attempts = await attemptsOf(runtime.documents, seen, stage);
  let run = seen;
  let last = attempts.at(-1);
  if (!last || (last.retryAt !== undefined && last.retryAt <= Date.now())) {
    const binding = bindingFor(runtime.config, seen, operation);
    if (!binding) throw unbound(seen, operation);
    if (dispatch.mode !== 'callback' && dispatch.mode !== 'delivered') {
      // It was dispatched before its binding was deployed: it takes that binding's mode, and starts over.
      await updateRun(runtime, run, (current) => amendDispatch(current, stage, { mode: binding.completionMode }));
      return 0;
    }
    const made = await attempt(runtime, run, stage, binding, attempts.length);
    ({ run } = await updateRun(runtime, run, (current) => withAttempt(runtime.documents, current, operation, made)));
    attempts.push(made);
    last = made;
  }

  if (last.retryAt !== undefined) return Math.max(0, last.retryAt - Date.now());
  if (last.outcome === 'failed') {
    const count = attempts.length > 1 ? ` after ${attempts.length} attempts` : '';
    return end(runtime, run, stage, { state: 'failed', reason: `not delivered${count}: ${last.error}` });
  }
  if (dispatch.mode === 'callback') return undefined;
  const text = JSON.stringify({ delivered: true, executionId: executionIdOf(run, operation) });
  return end(runtime, run, stage, { state: 'resolved', text, digest: hash(text).slice(0, 32) });
}

async function attempt(
  runtime: ForwarderRuntime,
  run: Run,
  stage: OpenStage,
  binding: Binding,
  earlier: number,
): Promise<Attempt> {
  const { operation, dispatch } = stage;
  const listing = await runtime.directory.find(binding, run.tenant);
  if (!listing) throw new StageFailure('no_destination', 'its destination was deleted; set one, and retry the stage');
  const body = await invocationBody(runtime, run, stage, { binding, callbackBaseUrl: runtime.callbackBaseUrl });
  const delivery = { executionId: executionIdOf(run, operation), traceparent: traceparentOf(run.traceId), body };
  const sender = await runtime.senderFor(listing);
  const startedAt = Date.now();
  const receipt = await sender.deliver(delivery);
  const context = { round: dispatch.round, earlier, startedAt, endedAt: Date.now(), random: Math.random() };
  const made = attemptOf(receipt, binding, context);

  const fields = { ...runFields(run, operation), destination: listing.name, status: made.status };
  if (made.outcome === 'delivered') {
    runtime.log.info('delivered', { ...fields, durationMs: made.durationMs });
  } else {
    runtime.count('DeliveryFailures');
    runtime.log.warn('not delivered', { ...fields, attempt: earlier + 1, error: made.error });
  }
  return made;
}

function unbound({ tenant, workflow }: Run, operation: string): StageFailure {
  const audience = `organisation ${quote(tenant.organisationId)}, project ${quote(tenant.projectId)}, workflow ${quote(workflow.name)}`;
  return new StageFailure('no_binding', `no binding of ${operation} matches ${audience}; add one, and retry the stage`);
}

async function end(
  runtime: Runtime,
  seen: Run,
  { operation, dispatch }: OpenStage,
  outcome: NewOutcome,
): Promise<undefined> {
  await settleStage(runtime, seen, { operation, round: dispatch.round }, outcome);
  return undefined;
}
