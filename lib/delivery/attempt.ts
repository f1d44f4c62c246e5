import { executionIdOf } from '../contract/identities.ts';
import { LIMITS } from '../contract/limits.ts';
import type { Receipt } from '../destinations/core/transport.ts';
import { attemptOf } from '../destinations/retries.ts';
import { traceparentOf } from '../destinations/traceparent.ts';
import type { Telemetry } from '../platform/telemetry.ts';
import { runFields } from '../platform/telemetry.ts';
import { failuresIn, withAttempt } from '../runs/attempts.ts';
import { dataBytes } from '../runs/data.ts';
import { updateRun } from '../runs/update.ts';
import type { Attempt, Hold } from '../workflow/run.ts';
import { stageOf } from '../workflow/run.ts';
import { hold } from './backlog.ts';
import { stamp } from './health/stamps.ts';
import { invocationBody } from './invocation.ts';
import type { Job } from './job.ts';
import { recordingAttempt } from './record.ts';
import { outcomeOfResponse } from './response.ts';
import type { DeliveryRuntime } from './runtime.ts';
import { headersOf, leaseHeaders, termsOf } from './terms.ts';

// One request to a destination, and its record. The direct path and the pump both go through here.

export interface Sent {
  readonly receipt: Receipt;
  readonly made: Attempt;
}

export interface Sending {
  /** After this no request leaves, because it might outlast the function or its lease. */
  readonly startBy: number;
  /** Wraps the time in which the destination has the request. */
  during?(request: Promise<Receipt>): Promise<Receipt>;
}

export async function send(runtime: DeliveryRuntime, job: Job, { startBy, during }: Sending): Promise<Sent> {
  const { run, stage, binding, listing } = job;
  const { operation, dispatch } = stage;
  const executionId = executionIdOf(run, operation);
  const terms = termsOf(run, stage);
  const delivery = {
    executionId,
    // Receivers drop a repeated one, so a delivery that is meant to be worked on again needs another.
    webhookId: dispatch.round === 1 && !dispatch.again ? executionId : terms.dispatchId,
    takesResult: dispatch.mode === 'callback',
    traceparent: traceparentOf(run.traceId),
    headers: { ...headersOf(terms), ...leaseHeaders(dispatch, listing.heartbeatTimeoutMs) },
    body: await invocationBody(runtime, run, stage, { binding, callbackBaseUrl: runtime.callbackBaseUrl }),
    startBy,
  };
  const sender = await runtime.senderFor(listing);
  const startedAt = Date.now();
  const request = sender.deliver(delivery);
  return sentOf(runtime, job, await (during?.(request) ?? request), startedAt);
}

/** Logs a request that has ended, and gives the attempt that it would be. */
export function sentOf({ log, count }: Telemetry, job: Job, receipt: Receipt, startedAt: number): Sent {
  const { run, address, attempts, binding, listing } = job;
  const earlier = failuresIn(attempts);
  const context = { round: address.round, earlier, startedAt, endedAt: Date.now(), random: Math.random() };
  const made = attemptOf(receipt, binding, context);
  const fields = { ...runFields(run, address.operation), destination: listing.name, status: made.status };
  if (made.outcome === 'delivered') {
    log.debug('delivered', { ...fields, durationMs: made.durationMs });
  } else {
    count('DeliveryFailures');
    log.warn('not delivered', { ...fields, attempt: earlier + 1, error: made.error });
  }
  return { receipt, made };
}

/** Puts an attempt on its stage's record. Gives the stage's hold if another attempt is to follow. */
export async function record(runtime: DeliveryRuntime, job: Job, { receipt, made }: Sent): Promise<Hold | undefined> {
  if (made.outcome === 'retrying') return hold(runtime, job, { failed: made });
  const result = receipt.outcome === 'delivered' ? receipt.result : undefined;
  const outcome = result && (await outcomeOfResponse(runtime, job, result));
  const { run, address, attempts, listing } = job;
  const update = await updateRun(
    runtime,
    run,
    recordingAttempt(runtime, address, [...attempts, made], { listing, outcome }),
  );
  if (stageOf(update.run, address.operation)?.state === 'resolved')
    await stamp(runtime, listing, 'lastDeliveredAt', 'lastResolvedAt');
  return undefined;
}

/** Puts a probe or a 429 on its stage's record, where it changes nothing. */
export async function recordFree(runtime: DeliveryRuntime, { run, address }: Job, { made }: Sent): Promise<void> {
  const attempt = { ...made, outcome: 'retrying', retryAt: undefined, free: true } as const;
  await updateRun(runtime, run, (current) => withAttempt(runtime.documents, current, address.operation, attempt));
}

/** What a request may keep in memory: its invocation, and the answer that is read. */
export function bytesOf({ run, stage, listing }: Job): number {
  const answerBytes = listing.resultInResponse ? 2 * LIMITS.callbackBytes : 131_072;
  return Math.min(dataBytes(run, stage), LIMITS.invocationBytes) + answerBytes;
}
