import { SECOND } from '../../contract/duration.ts';
import { dispatchIdOf, executionIdOf } from '../../contract/identities.ts';
import { DISPATCH_ID_HEADER } from '../../contract/schema-names.ts';
import { invocationBody } from '../../delivery/invocation.ts';
import { recordingAttempt } from '../../delivery/record.ts';
import { outcomeOfResponse } from '../../delivery/response.ts';
import { isHolding } from '../../destinations/admission.ts';
import type { Receipt } from '../../destinations/core/transport.ts';
import { parseLane } from '../../destinations/lanes.ts';
import { isThrottled } from '../../destinations/monitor.ts';
import { attemptOf } from '../../destinations/retries.ts';
import { traceparentOf } from '../../destinations/traceparent.ts';
import { errorFields, runFields } from '../../platform/telemetry.ts';
import { failuresIn } from '../../runs/attempts.ts';
import { updateRun } from '../../runs/update.ts';
import type { Attempt } from '../../workflow/run.ts';
import { hold } from './hold.ts';
import type { Job } from './job.ts';
import type { ForwarderRuntime } from './runtime.ts';

/** A message in a group of its own waits this long in its queue. A longer wait is in the backlog, where `resume` finds it. */
const SHORT_WAIT = 10 * SECOND;

/** Sends a stage's invocation, and records what came of it. */
export async function attempt(runtime: ForwarderRuntime, job: Job): Promise<number | undefined> {
  const { arrival, release, run, stage, address, binding, listing } = job;
  const { receipt, made } = await send(runtime, job);
  const observation = {
    receipt,
    runId: run.runId,
    operation: stage.operation,
    startedAt: made.at,
    retries: binding,
    probe: release?.probe === true,
  };
  // A delivery must be recorded even when its destination's health cannot be.
  const state = await runtime.monitor.observe(listing, observation).catch((error: unknown) => {
    runtime.log.warn('health is not recorded', { ...runFields(run, stage.operation), ...errorFields(error) });
  });

  if (receipt.outcome === 'unavailable') {
    if (isThrottled(listing, receipt)) return hold(runtime, job, 'slowed');
    if (state ? isHolding(listing, state) : release?.probe) return hold(runtime, job, 'down');
  }
  const wait = made.retryAt === undefined ? undefined : Math.max(0, made.retryAt - Date.now());
  // In a lane, a message that waits would hold up the destination's others.
  if (wait !== undefined && (wait > SHORT_WAIT || parseLane(arrival.group))) return hold(runtime, job, 'backOff', made);
  const result = receipt.outcome === 'delivered' ? receipt.result : undefined;
  const outcome = result && (await outcomeOfResponse(runtime, job, result));
  await updateRun(
    runtime,
    run,
    recordingAttempt(runtime, address, [...job.attempts, made], { listing, released: release !== undefined, outcome }),
  );
  return wait;
}

async function send(runtime: ForwarderRuntime, job: Job): Promise<{ receipt: Receipt; made: Attempt }> {
  const { run, stage, attempts, binding, listing } = job;
  const { operation, dispatch } = stage;
  const delivery = {
    executionId: executionIdOf(run, operation),
    takesResult: dispatch.mode === 'callback',
    traceparent: traceparentOf(run.traceId),
    headers: { [DISPATCH_ID_HEADER]: dispatchIdOf(run, operation, dispatch.round) },
    body: await invocationBody(runtime, run, stage, { binding, callbackBaseUrl: runtime.callbackBaseUrl }),
  };
  const sender = await runtime.senderFor(listing);
  const startedAt = Date.now();
  const receipt = await sender.deliver(delivery);
  const earlier = failuresIn(attempts);
  const context = { round: dispatch.round, earlier, startedAt, endedAt: Date.now(), random: Math.random() };
  const made = attemptOf(receipt, binding, context);

  const fields = { ...runFields(run, operation), destination: listing.name, status: made.status };
  if (made.outcome === 'delivered') {
    runtime.log.info('delivered', { ...fields, durationMs: made.durationMs });
  } else {
    runtime.count('DeliveryFailures');
    runtime.log.warn('not delivered', { ...fields, attempt: earlier + 1, error: made.error });
  }
  return { receipt, made };
}
