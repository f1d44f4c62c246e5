import { setMaxListeners } from 'node:events';
import { SECOND } from '../../contract/duration.ts';
import { messageOf } from '../../contract/errors.ts';
import { callOnce, isTransient, leaseOf, type Reply } from './api-client.ts';
import { startHeartbeats } from './heartbeats.ts';
import { hold } from './hold.ts';
import type { Consumer, Worker } from './interfaces.ts';
import { checkInvocation, deliveryOf } from './invocation.ts';
import { checkCount, checkOrigin, checkPostsResults, checkToken } from './settings.ts';
import { stageApi } from './stage-api.ts';
import { backOff, pause } from './waiting.ts';
import { accessOf } from './worker.ts';

export interface PollOptions {
  readonly operation: string;
  /**
   * How many invocations are worked on at once. No more than that are claimed.
   * @default 1
   */
  readonly concurrency?: number;
  /**
   * The longest pause between two claims that bring nothing.
   * @default 5 seconds
   */
  readonly idleMs?: number;
  /**
   * How long the API may keep a claim waiting, up to 20. Work then starts sooner, and the operator pays for the wait.
   * @default 0
   */
  readonly waitSeconds?: number;
  /**
   * A token with the scope `workflow-runs.claim`, or a function that gives the current one.
   * @default - the worker's
   */
  readonly token?: string | (() => string | Promise<string>);
}

const CLAIM_PATH = '/workflows/invocations/claim';
const MAX_CLAIMS = 10;
const MAX_OUTAGE_PAUSE_MS = 30 * SECOND;
const DELIVERED_PATIENCE = { attempts: 5, pauseMs: SECOND };

/** Claims invocations of a `pull` destination. It rides out outages; `done` rejects when the API refuses it. */
export function poll(worker: Worker, options: PollOptions): Consumer {
  const { operation, concurrency = 1, idleMs = 5 * SECOND, waitSeconds = 0 } = options;
  checkPostsResults(worker, 'poll');
  if (!operation) throw new TypeError('operation is missing; name the one whose invocations to claim');
  checkCount('concurrency', concurrency);
  checkCount('idleMs', idleMs);
  checkCount('waitSeconds', waitSeconds, 0, 20);
  const { callbackOrigin, retryForMs = 0, heartbeatMs } = accessOf.get(worker) ?? {};
  const origin = checkOrigin(callbackOrigin);
  const url = origin + CLAIM_PATH;
  const currentToken = tokenSource(worker, options);
  const open = new Set<Promise<void>>();
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);

  async function claim(): Promise<Reply> {
    const body = JSON.stringify({ operation, max: Math.min(MAX_CLAIMS, concurrency - open.size), waitSeconds });
    try {
      const token = await currentToken();
      const reply = await callOnce({ url, token, body });
      const rotated = reply.status === 401 ? await currentToken() : token;
      return rotated === token ? reply : await callOnce({ url, token: rotated, body });
    } catch (error) {
      return { status: 0, body: {}, summary: `there is no token: ${messageOf(error)}`, at: Date.now() };
    }
  }

  async function work(claimed: Record<string, unknown>, reply: Reply): Promise<void> {
    const invocation = checkInvocation(claimed.invocation);
    const claimedForMs = leaseOf(claimed.leaseUntil, reply) ?? Number.POSITIVE_INFINITY;
    const delivery = { ...deliveryOf(claimed), claimedForMs };
    if (invocation.callback) return void (await worker.handle(invocation, delivery));
    // The stage takes no result. It stays this worker's until the work is done, and the acknowledgement resolves it.
    const runUrl = `${origin}/workflows/runs/${encodeURIComponent(invocation.runId)}`;
    const api = stageApi(invocation, runUrl, { token: currentToken, retryForMs, log: worker.log });
    const heartbeats = startHeartbeats(api, [delivery], heartbeatMs);
    const patience = { ...DELIVERED_PATIENCE, signal };
    const { outcome, detail = '' } = await hold(worker, invocation, delivery, patience).finally(heartbeats.stop);
    // The worker is stopping, and another gets the stage when the lease ends.
    if (outcome === 'deferred') return;
    const { status, summary } = await (outcome === 'refused' ? api.failure(detail, delivery) : api.ack(delivery));
    if (status !== 200 && status !== 202) api.log('the claim was not settled', { detail: summary });
  }

  async function run(): Promise<void> {
    for (let fruitless = 0; !signal.aborted; ) {
      const askedAt = performance.now();
      // A claim under way is never cut off: the API could still grant it, to nobody.
      const reply = await claim();
      if (isTransient(reply)) {
        worker.log('trying the API again', { operation, detail: reply.summary });
        await pause(Math.max(backOff(fruitless++, MAX_OUTAGE_PAUSE_MS), reply.retryAfterMs ?? 0), signal);
        continue;
      }
      const { claims } = reply.body;
      if (reply.status !== 200 || !Array.isArray(claims)) {
        throw new Error(`invocations of ${operation} cannot be claimed: ${reply.summary}`);
      }
      for (const claimed of claims) {
        const working = work(Object(claimed), reply)
          .catch((error: unknown) => worker.log('refused', { operation, detail: messageOf(error) }))
          .finally(() => open.delete(working));
        open.add(working);
      }
      if (claims.length > 0) fruitless = 0;
      else
        await pause(
          Math.max(backOff(fruitless++, idleMs) - (performance.now() - askedAt), reply.retryAfterMs ?? 0),
          signal,
        );
      while (open.size >= concurrency) await Promise.race(open);
    }
  }

  const done = run().finally(() => Promise.all(open));
  return {
    done,
    async stop() {
      stopping.abort();
      await done.catch(() => undefined);
    },
  };
}

function tokenSource(worker: Worker, { token }: PollOptions): () => Promise<string> {
  if (typeof token === 'function') return async () => checkToken(await token());
  const fixed = token ?? accessOf.get(worker)?.token;
  if (typeof fixed === 'function') {
    throw new TypeError("poll needs a token of its own, since the worker's is picked by invocation");
  }
  const checked = checkToken(fixed);
  return async () => checked;
}
