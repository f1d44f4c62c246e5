import { MINUTE } from '../../contract/duration.ts';
import { printable, quote } from '../../contract/text.ts';
import { reasonOf } from '../reason.ts';
import type { Invocation } from '../types.ts';
import { acknowledge, callBack, type Job, respond, type Verdict, workWithLease } from './completion.ts';
import { memoryStore } from './executions.ts';
import type { Handling, Log, RespondingOptions, Worker, WorkerOptions, WorkFunction } from './interfaces.ts';
import { duplicateKey, idsOf } from './invocation.ts';
import { checkCount, checkOrigin, checkToken } from './settings.ts';
import { type StageApi, stageApi } from './stage-api.ts';

type Access = Pick<WorkerOptions, 'callbackOrigin' | 'token' | 'heartbeatMs'> &
  Required<Pick<WorkerOptions, 'retryForMs'>>;

/** For `poll`. It is no member of a worker, so that logging one shows no token. */
export const accessOf: WeakMap<Worker, Access> = new WeakMap();

/** Turns a function from an invocation to its output into a worker, which an adapter feeds. */
export function createWorker(options: WorkerOptions | RespondingOptions, work: WorkFunction): Worker {
  const { token, resultInResponse = false, store = memoryStore(), log = logLine } = options;
  const { leaseMs = 15 * MINUTE, retryForMs = 10 * MINUTE, heartbeatMs } = options;
  const origin = resultInResponse && !token ? undefined : checkOrigin(options.callbackOrigin);
  if (origin && typeof token !== 'function') checkToken(token);
  if (heartbeatMs !== false && heartbeatMs !== undefined) checkCount('heartbeatMs', heartbeatMs);
  const running = new Map<string, { readonly job: Job; readonly handling: Promise<Handling> }>();
  /** An adapter that holds an invocation hands it in again. Its finished work is then posted, and not repeated. */
  const unposted = new WeakMap<Invocation, { readonly key: string; readonly verdict: Verdict }>();

  async function route(job: Job, key: string): Promise<Handling> {
    const { callback } = job.invocation;
    if (!callback) return once(job, key, () => acknowledge(job));
    if (!origin) return respond(job, undefined);
    if (!(URL.canParse(callback.url) && new URL(callback.url).origin === origin)) {
      return {
        outcome: 'refused',
        detail: `callback.url ${quote(callback.url)} is not on this worker's callbackOrigin`,
      };
    }
    const api = stageApi(job.invocation, callback.url, { token, retryForMs, log });
    // A response is delivered again only when it was lost, so to remember it as done would lose the result.
    return resultInResponse ? respond(job, api) : once(job, key, () => answer(job, key, api));
  }

  async function answer(job: Job, key: string, api: StageApi): Promise<Handling> {
    const { invocation, delivery, deliveries } = job;
    const kept = unposted.get(invocation);
    const verdict = kept?.key === key ? kept.verdict : await workWithLease(job, api, heartbeatMs);
    if (!verdict) return { outcome: 'closed', detail: 'the stage ended during the work' };
    unposted.set(invocation, { key, verdict });
    const handling = await callBack(verdict, deliveries.at(-1) ?? delivery, api);
    if (handling.outcome !== 'deferred') unposted.delete(invocation);
    return handling;
  }

  async function once({ delivery }: Job, key: string, complete: () => Promise<Handling>): Promise<Handling> {
    // The API gives a claim to one worker at a time. A store would only keep it from taking over from one that died.
    if (delivery.claimedForMs !== undefined) return complete();
    const claim = await store.claim(key, leaseMs);
    if (claim === 'done') return { outcome: 'duplicate' };
    if (claim === 'busy') return { outcome: 'deferred', detail: 'another process is working on this execution' };
    let handling: Handling | undefined;
    try {
      handling = await complete();
      return handling;
    } finally {
      await (handling?.outcome === 'completed' ? store.complete(key) : store.release(key));
    }
  }

  const worker: Worker = {
    log,
    resultInResponse,
    handle(invocation, delivery = {}) {
      const { executionId } = invocation;
      const current = running.get(executionId);
      if (current) {
        const { job, handling } = current;
        if ([job.delivery, ...job.deliveries].some(({ dispatchId }) => dispatchId === delivery.dispatchId))
          return handling;
        if (job.hasWorked || job.deliveries.length === 0)
          return handling.then(() => worker.handle(invocation, delivery));
        // The stage was given out again while its work went on, and that work now answers for both.
        job.deliveries.push(delivery);
        return handling.then((shared) => (job.hasWorked ? shared : worker.handle(invocation, delivery)));
      }
      const job = { invocation, delivery, deliveries: [delivery], work };
      const handling = route(job, duplicateKey(invocation, delivery))
        .catch((error: unknown): Handling => ({ outcome: 'deferred', detail: reasonOf(error) }))
        .then((result) => {
          running.delete(executionId);
          log(result.outcome, { ...idsOf(invocation), detail: result.detail });
          return result;
        });
      running.set(executionId, { job, handling });
      return handling;
    },
    async drain() {
      while (running.size > 0) await Promise.all([...running.values()].map(({ handling }) => handling));
    },
  };
  accessOf.set(worker, { callbackOrigin: origin, token, retryForMs, heartbeatMs });
  return worker;
}

const logLine: Log = (message, fields) => console.error(printable(JSON.stringify({ message, ...fields })));
