import { isNamed } from '../../contract/errors.ts';
import { LIMITS } from '../../contract/limits.ts';
import { clip } from '../../contract/text.ts';
import { PermanentError } from '../output.ts';
import { reasonOf } from '../reason.ts';
import type { Invocation, Output } from '../types.ts';
import { isTransient, type Reply } from './api-client.ts';
import { startHeartbeats } from './heartbeats.ts';
import type { Delivery, Handling, WorkContext, WorkFunction } from './interfaces.ts';
import { resultText } from './result.ts';
import type { StageApi } from './stage-api.ts';

// The three ways in which work on an invocation ends its stage.

export interface Job {
  readonly invocation: Invocation;
  readonly delivery: Delivery;
  readonly work: WorkFunction;
  /** `delivery`, and those of the same stage that have joined its work. It is empty once the stage has moved on. */
  readonly deliveries: Delivery[];
  /** No further delivery can join. */
  hasWorked?: true;
}

/** What work came to: a callback's body, or why there is none. */
export type Verdict = { readonly body: string } | { readonly reason: string };

/** `completionMode: delivered`: the transport's acknowledgement is the only answer. */
export async function acknowledge(job: Job): Promise<Handling> {
  try {
    await workOn(job, quietContext('only a callback stage can renew its URL'));
    return { outcome: 'completed' };
  } catch (error) {
    const detail = reasonOf(error);
    return isNamed(error, 'PermanentError')
      ? { outcome: 'refused', detail }
      : { outcome: 'deferred', detail, threw: true };
  }
}

/** `resultInResponse`: the sender waits for the work, so there is no lease to keep. */
export async function respond(job: Job, api: StageApi | undefined): Promise<Handling> {
  const context = quietContext('renewing the URL takes callbackOrigin and a token');
  const verdict = await verdictOf(job, api ? { ...context, signedUrl: api.signedUrl } : context);
  return 'body' in verdict
    ? { outcome: 'completed', response: verdict.body }
    : { outcome: 'refused', detail: verdict.reason };
}

/** Works under heartbeats. Gives nothing when the stage has ended meanwhile: aborted work may return anything. */
export async function workWithLease(job: Job, api: StageApi, everyMs?: number | false): Promise<Verdict | undefined> {
  const { heartbeat, signal, stop } = startHeartbeats(api, job.deliveries, everyMs);
  const verdict = await verdictOf(job, { heartbeat, signal, signedUrl: api.signedUrl }).finally(stop);
  return signal.aborted ? undefined : verdict;
}

/** `completionMode: callback`: posts the output, or else the reason why there is none. */
export async function callBack(verdict: Verdict, delivery: Delivery, api: StageApi): Promise<Handling> {
  if ('reason' in verdict) {
    return judge(await api.failure(verdict.reason, delivery), { outcome: 'failed', detail: verdict.reason });
  }
  const reply = await api.result(verdict.body);
  if (reply.status !== 400 && reply.status !== 413) return judge(reply, { outcome: 'completed' });
  // Left at that, the stage would stay open until it timed out, and nobody would see why.
  return callBack(
    { reason: clip(`the worker's output was refused: ${reply.summary}`, LIMITS.reasonBytes) },
    delivery,
    api,
  );
}

async function workOn(job: Job, context: WorkContext): Promise<Output | undefined> {
  const { recordedAt, origin } = job.delivery;
  try {
    return (await job.work(job.invocation, { ...context, recordedAt, origin })) ?? undefined;
  } finally {
    job.hasWorked = true;
  }
}

async function verdictOf(job: Job, context: WorkContext): Promise<Verdict> {
  try {
    return { body: resultText(job.invocation.stage.operation, await workOn(job, context)) };
  } catch (error) {
    return { reason: reasonOf(error) || 'the worker threw an empty error' };
  }
}

function quietContext(whyNoUrl: string): WorkContext {
  return {
    signedUrl: () => Promise.reject(new PermanentError(whyNoUrl)),
    heartbeat: async () => undefined,
    signal: new AbortController().signal,
  };
}

function judge(reply: Reply, accepted: Handling): Handling {
  const { status, summary: detail } = reply;
  if (status === 200 || status === 202) return accepted;
  if (status === 409 || status === 410) return { outcome: 'closed', detail };
  // A token can be replaced before the next delivery.
  return { outcome: status === 401 || isTransient(reply) ? 'deferred' : 'refused', detail };
}
