import { MINUTE, SECOND } from '../../contract/duration.ts';
import { unleasedPause } from '../../contract/heartbeats.ts';
import { clip } from '../../contract/text.ts';
import { isTransient, leaseOf } from './api-client.ts';
import type { Delivery, Progress, WorkContext } from './interfaces.ts';
import type { StageApi } from './stage-api.ts';
import { MAX_TIMER_MS } from './waiting.ts';

/** Unless there is known to be no lease, the first heartbeat goes early: it begins one, or tells how long that is. */
const FIRST_AFTER_MS = 500;
const LEAST_PAUSE_MS = 100;
const PROGRESS_PAUSE_MS = SECOND;
const RETRY_MS = 2 * SECOND;
const MESSAGE_BYTES = 200;
/** Two in a row may be lost. */
const BEATS_PER_LEASE = 3;

export interface Heartbeats extends Pick<WorkContext, 'heartbeat' | 'signal'> {
  stop(): void;
}

export function progressFlaw({ progress }: Progress): string | undefined {
  if (progress === undefined || (typeof progress === 'number' && progress >= 0 && progress <= 1)) return undefined;
  return `progress must be a number from 0 to 1, not ${String(progress)}`;
}

/**
 * Keeps a stage's lease while its work goes on, and learns when the stage has ended. `deliveries` are those that this
 * work answers, and more may join. It beats for the last, and removes each that the API has given up.
 */
export function startHeartbeats(api: StageApi, deliveries: Delivery[], everyMs?: number | false): Heartbeats {
  const ended = new AbortController();
  const startedAt = performance.now();
  const { claimedForMs, heartbeatTimeout } = deliveries.at(-1) ?? {};
  /** Infinite where there is no lease, and missing until that is known. */
  let leaseMs = heartbeatTimeout === 0 ? Number.POSITIVE_INFINITY : claimedForMs;
  let latest: Progress = {};
  let complaint: string | undefined;
  let sentAt = Number.NEGATIVE_INFINITY;
  let next: { at: number; timer: NodeJS.Timeout } | undefined;
  let stopped = false;

  function interval(): number {
    const usual = leaseMs === Number.POSITIVE_INFINITY ? unleasedPause(performance.now() - startedAt) : MINUTE;
    const forLease = (leaseMs ?? Number.POSITIVE_INFINITY) / BEATS_PER_LEASE;
    return Math.max(LEAST_PAUSE_MS, Math.min((everyMs ?? usual) || MAX_TIMER_MS, forLease));
  }

  function sendBy(at: number): void {
    if (stopped || (next && next.at <= at)) return;
    unschedule();
    next = { at, timer: setTimeout(() => void send(), Math.max(0, at - performance.now())) };
  }

  function unschedule(): void {
    clearTimeout(next?.timer);
    next = undefined;
  }

  function stop(): void {
    stopped = true;
    unschedule();
  }

  function complain(detail: string): void {
    if (detail !== complaint) api.log('a heartbeat is flawed or was not taken', { detail });
    complaint = detail;
  }

  async function send(): Promise<void> {
    unschedule();
    sentAt = performance.now();
    // A heartbeat that hangs must not hold up the next.
    if (everyMs !== false) sendBy(sentAt + interval());
    const delivery = deliveries.at(-1) ?? {};
    const reply = await api.heartbeat({ ...latest, dispatchId: delivery.dispatchId });
    if (stopped) return;
    if (reply.status === 410) {
      if (deliveries.includes(delivery)) deliveries.splice(deliveries.indexOf(delivery), 1);
      if (deliveries.length > 0) return send();
      ended.abort(new Error(`the stage has ended: ${reply.summary}`));
      return stop();
    }
    if (reply.status === 200) leaseMs = leaseOf(reply.body.leaseUntil, reply) ?? Number.POSITIVE_INFINITY;
    else complain(reply.summary);
    if (everyMs !== false) sendBy(sentAt + Math.min(interval(), isTransient(reply) ? RETRY_MS : MAX_TIMER_MS));
  }

  if (everyMs !== false) sendBy(performance.now() + Math.min(interval(), leaseMs ?? FIRST_AFTER_MS));
  return {
    stop,
    signal: ended.signal,
    async heartbeat(given = {}) {
      const flaw = progressFlaw(given);
      if (flaw) complain(flaw);
      latest = {
        progress: flaw ? latest.progress : (given.progress ?? latest.progress),
        message: given.message === undefined ? latest.message : clip(String(given.message), MESSAGE_BYTES),
      };
      const due = sentAt + Math.min(PROGRESS_PAUSE_MS, interval());
      if (!stopped && performance.now() >= due) await send();
      else sendBy(due);
    },
  };
}
