import { SECOND } from '../contract/duration.ts';
import type { StageMessage } from '../contract/messages.ts';
import type { Receipt } from '../destinations/core/transport.ts';
import { isPulled } from '../destinations/providers/capabilities.ts';
import type { Received } from '../platform/batch.ts';
import type { Load } from '../platform/load.ts';
import { wakeEngine } from '../runs/wake.ts';
import { bytesOf, record, recordFree, send } from './attempt.ts';
import { callPump, hold, writeRow } from './backlog.ts';
import { quietly, stamp } from './health/stamps.ts';
import type { Job } from './job.ts';
import { jobOf, liveStage, orFail } from './job.ts';
import { CLEAN_FLOW, needsPump, QUICK, quietAfter, spendsAttempt, verdictOf } from './policy.ts';
import type { DeliveryRuntime } from './runtime.ts';
import { shareOf } from './shares.ts';
import type { DestinationState, RecentFailure } from './state.ts';
import { failureOf } from './state.ts';

// The direct path: one request, at once, for a destination that is healthy, quick and has no limit. It never sleeps
// and never retries. Any other stage goes to the backlog, and so to the pump.

export interface Arrival extends Received {
  /** When the function's time is up. */
  readonly endsAt: number;
  readonly load: Load;
}

/** What an attempt needs after its request has ended, to be recorded. */
const MARGIN = 10 * SECOND;

/** Delivers one dispatch, or holds it. */
export async function forward(runtime: DeliveryRuntime, message: StageMessage, arrival: Arrival): Promise<void> {
  const run = await runtime.runs.get(message);
  if (!run) return;
  const stage = liveStage(run, message);
  // The last handler of this message may have died after it wrote the outcome, or after it marked the stage as held.
  if (!stage) return arrival.receives > 1 ? wakeEngine(runtime, run) : undefined;
  if (stage.held) return writeRow(runtime, run, stage);

  const job = await jobOf(runtime, run, stage);
  if (!job) return;
  const startBy = arrival.endsAt - job.listing.timeoutMs - MARGIN;
  if (!(await goesDirect(runtime, job)) || Date.now() + MARGIN > startBy) return void (await hold(runtime, job));
  if (arrival.receives === 1) return orFail(runtime, run, stage, () => attempt(runtime, job, arrival.load, startBy));
  // Its destination may be what crashed the function. In the pump, that takes no other customer's work with it.
  await divert(runtime, job);
  await hold(runtime, job);
}

async function goesDirect({ states }: DeliveryRuntime, { listing, attempts }: Job): Promise<boolean> {
  const now = Date.now();
  if (isPulled(listing) || (attempts.at(-1)?.retryAt ?? 0) > now) return false;
  const { pausedAt, divertedAt, flow } = await states.recent(listing);
  return pausedAt === undefined && divertedAt === undefined && !needsPump(flow, listing, now);
}

async function attempt(runtime: DeliveryRuntime, job: Job, load: Load, startBy: number): Promise<void> {
  const { listing, run } = job;
  let diverting: Promise<unknown> | undefined;
  // A slow request is never cut short, which would deliver it twice. Only those after it go to the pump.
  const during = (request: Promise<Receipt>): Promise<Receipt> => {
    const timer = setTimeout(() => (diverting = divert(runtime, job)), QUICK);
    return load.waitFor(request).finally(() => clearTimeout(timer));
  };
  const sent = await load.carry(bytesOf(job), () => send(runtime, job, { startBy, during })).finally(() => diverting);
  const { receipt } = sent;
  const verdict = verdictOf(listing, receipt);
  if (verdict === 'delivered') {
    await record(runtime, job, sent);
    return stamp(runtime, listing, 'lastDeliveredAt');
  }

  const state = await divert(runtime, job, failureOf(receipt, run.runId, Date.now()));
  if (verdict === 'throttled') {
    const throttledUntil = quietAfter('retryAfterMs' in receipt ? receipt.retryAfterMs : undefined, Date.now());
    await callPump(runtime, shareOf(listing), listing.id, throttledUntil, { throttledUntil });
  }
  if (spendsAttempt(verdict, state?.flow ?? CLEAN_FLOW, listing)) return void (await record(runtime, job, sent));
  await recordFree(runtime, job, sent);
  await hold(runtime, job);
}

/** Sends the destination's further stages to the pump. This stage's own record matters more, so it never rejects. */
function divert(
  runtime: DeliveryRuntime,
  job: Job,
  failures: RecentFailure[] = [],
): Promise<DestinationState | undefined> {
  return quietly(runtime, runtime.states.change(job.listing, { set: { divertedAt: Date.now() }, failures }));
}
