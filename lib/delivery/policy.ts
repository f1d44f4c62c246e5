import { HOUR, MINUTE, SECOND } from '../contract/duration.ts';
import type { Policy } from '../destinations/core/destination.ts';
import type { Receipt } from '../destinations/core/transport.ts';
import type { Retries } from '../destinations/retries.ts';
import { delayAfter } from '../destinations/retries.ts';

// When a destination's next request may start: its circuit breaker, its probes, its pace after a 429, and its limits.
// Nothing here reads a clock or a store. Only the pump that holds the destination's lease calls `step`.

/** `closed` lets requests through. People call `open` down. */
export type Breaker =
  | { readonly state: 'closed'; readonly since?: number; readonly streak?: Streak }
  | { readonly state: 'open'; readonly since: number; readonly probes: number; readonly probeAt: number };

/** Failures in a row. `onlyRun` is set while they all belong to one run. */
interface Streak {
  readonly failures: number;
  readonly onlyRun?: string;
}

/** Times are Unix milliseconds. */
export interface Flow {
  readonly breaker: Breaker;
  /** The moment that the last request took under the rate. */
  readonly bookedAt?: number;
  /** The destination has asked for no request before this. */
  readonly quietUntil?: number;
  /** After a 429: the requests a second, when that 429 came, and when the pace last changed. */
  readonly pace?: { readonly perSecond: number; readonly since: number; readonly changedAt: number };
  /** The 429s since the last delivery: how many, and when the first came. */
  readonly throttles?: { readonly count: number; readonly since: number };
  /** The first and the last of the quick deliveries since anything else happened. */
  readonly quick?: { readonly since: number; readonly until: number };
  /** The row of the last probe. The next takes another stage, so that one bad invocation cannot keep it down. */
  readonly probedRow?: string;
  /** After a pump has crashed, requests go one by one, and each names its row first. A second crash then has a culprit. */
  readonly suspect?: { readonly row?: string };
}

export const CLEAN_FLOW: Flow = { breaker: { state: 'closed' } };

/**
 * `failed` may go better next time. `misdirected` is an answer about the endpoint, such as a redirect, and `refused`
 * one about a single invocation. `throttled` is a 429. `crashed` took its function with it.
 */
export type Verdict = 'delivered' | 'failed' | 'misdirected' | 'throttled' | 'refused' | 'crashed';

export interface Attempted {
  readonly kind: 'attempted';
  readonly verdict: Verdict;
  readonly runId: string;
  readonly startedAt: number;
  readonly retries: Retries;
  readonly retryAfterMs?: number;
}

export type Observation =
  | Attempted
  | { readonly kind: 'started'; readonly row: string }
  /** The direct path has met a 429. */
  | { readonly kind: 'throttled'; readonly until: number }
  /** Someone has resumed, recovered or changed the destination. */
  | { readonly kind: 'hurried' }
  /** The last pump died. */
  | { readonly kind: 'crashed' }
  | { readonly kind: 'emptied' }
  /** Workers now pull its stages, so there is no endpoint to be down. */
  | { readonly kind: 'pulled' };

type Limits = Pick<Policy, 'whenDown' | 'rateLimit' | 'maxConcurrency'>;

/** A request that stays open for longer is slow. */
export const QUICK = 2 * SECOND;
/** A backlog is looked at this often even when it cannot move, since a deployment may have changed its destination. */
export const LONGEST_WAIT = 5 * MINUTE;

const FAILURES_TO_BE_DOWN = 5;
/** How long a destination must be quick before its stages go direct again. */
const CALM = 10 * SECOND;
/** In requests a second: where a 429 starts halving, and where that ends. Growth past `most` ends the pace. */
const PACE = { first: 20, least: 1 / 60, most: 500, growth: 1.25, growsAfter: 5 * SECOND };
/** A pump that is this much late may catch up, so that timers and reads do not lower the rate. */
const CATCH_UP = 100;

export function verdictOf({ whenDown }: Limits, receipt: Receipt): Verdict {
  if (receipt.outcome === 'delivered') return 'delivered';
  if (receipt.outcome === 'refused') return whenDown === 'hold' && receipt.ofEndpoint ? 'misdirected' : 'refused';
  return whenDown === 'hold' && receipt.status === 429 ? 'throttled' : 'failed';
}

export function isHolding({ breaker }: Flow, { whenDown }: Limits): boolean {
  return whenDown === 'hold' && breaker.state === 'open';
}

/** Whether slowing down has not helped. */
export function isThrottled({ throttles }: Flow): boolean {
  return (throttles?.count ?? 0) >= 3;
}

/** Whether a request counts as one of its stage's attempts. If not, the stage stays in the backlog as it was. */
export function spendsAttempt(verdict: Verdict, flow: Flow, limits: Limits): boolean {
  if (verdict === 'failed') return !isHolding(flow, limits);
  return verdict !== 'throttled' && verdict !== 'misdirected';
}

/** Until when a destination that has answered 429 is left alone. */
export function quietAfter(retryAfterMs: number | undefined, now: number): number {
  return now + Math.min(HOUR, retryAfterMs ?? SECOND);
}

export function step(flow: Flow, observation: Observation, limits: Limits, now: number): Flow {
  const { breaker } = flow;
  switch (observation.kind) {
    case 'started': {
      const interval = intervalOf(flow, limits);
      return {
        ...flow,
        bookedAt: interval && Math.max((flow.bookedAt ?? Number.NEGATIVE_INFINITY) + interval, now - CATCH_UP),
        probedRow: isHolding(flow, limits) ? observation.row : undefined,
        suspect: flow.suspect && { row: observation.row },
      };
    }
    case 'attempted':
      return attempted(flow, observation, limits, now);
    case 'throttled':
      // The direct path's requests all left before the pump had slowed down, however late it hears of them.
      return slowed(flow, { until: observation.until, halves: !flow.pace }, limits, now);
    case 'hurried': {
      const hurried = breaker.state === 'open' ? { ...breaker, probes: 0, probeAt: now } : breaker;
      return { ...flow, breaker: hurried, quietUntil: undefined, pace: undefined };
    }
    case 'crashed':
      return { ...flow, quick: undefined, suspect: flow.suspect ?? {} };
    case 'emptied':
      return { ...flow, pace: undefined, throttles: undefined, suspect: undefined };
    case 'pulled':
      return breaker.state === 'open' ? { breaker: { state: 'closed', since: now } } : flow;
  }
}

function attempted(before: Flow, attempt: Attempted, limits: Limits, now: number): Flow {
  const { verdict, startedAt, retryAfterMs } = attempt;
  const isQuick = verdict === 'delivered' && now - startedAt <= QUICK;
  const flow: Flow = {
    ...before,
    breaker: breakerAfter(before.breaker, attempt, now),
    quick: isQuick ? { since: before.quick?.since ?? now, until: now } : undefined,
    suspect: verdict === 'crashed' ? {} : undefined,
    throttles: verdict === 'delivered' ? undefined : before.throttles,
  };
  if (verdict === 'throttled') {
    // Requests that left together are refused together, and count as one.
    const halves = !flow.pace || startedAt > flow.pace.since;
    return slowed(flow, { until: quietAfter(retryAfterMs, now), halves }, limits, now);
  }
  // It spends no attempt, and so has no back-off of its own.
  if (verdict === 'misdirected') return { ...flow, quietUntil: Math.max(flow.quietUntil ?? 0, now + SECOND) };
  if (verdict !== 'delivered' || !flow.pace || now - flow.pace.changedAt < PACE.growsAfter) return flow;
  const perSecond = flow.pace.perSecond * PACE.growth;
  return { ...flow, pace: perSecond > PACE.most ? undefined : { ...flow.pace, perSecond, changedAt: now } };
}

function breakerAfter(breaker: Breaker, { verdict, runId, startedAt, retries }: Attempted, now: number): Breaker {
  // Only a delivery ends an outage. A maintenance page answers too.
  if (verdict === 'delivered') return { state: 'closed', since: breaker.state === 'open' ? now : breaker.since };
  const probeAfter = (probes: number): number =>
    now + Math.min(LONGEST_WAIT, Math.max(SECOND, delayAfter(retries, probes)));
  if (breaker.state === 'open') {
    const probes = breaker.probes + 1;
    return startedAt > breaker.since ? { ...breaker, probes, probeAt: probeAfter(probes) } : breaker;
  }
  if (verdict === 'throttled' || verdict === 'refused') return breaker;
  const { streak } = breaker;
  const failures = (streak?.failures ?? 0) + 1;
  // One invocation that an endpoint always fails on says nothing about the endpoint.
  const onlyRun = verdict !== 'misdirected' && (!streak || streak.onlyRun === runId) ? runId : undefined;
  if (failures < FAILURES_TO_BE_DOWN || onlyRun) return { ...breaker, streak: { failures, onlyRun } };
  return { state: 'open', since: now, probes: 0, probeAt: probeAfter(0) };
}

function slowed(flow: Flow, { until, halves }: { until: number; halves: boolean }, limits: Limits, now: number): Flow {
  const perSecond = Math.max(
    PACE.least,
    Math.min(flow.pace?.perSecond ?? PACE.first, limits.rateLimit ?? PACE.most) / 2,
  );
  const pace = halves ? { perSecond, since: now, changedAt: Math.max(now, until) } : flow.pace;
  const throttles = { count: (flow.throttles?.count ?? 0) + Number(halves), since: flow.throttles?.since ?? now };
  return { ...flow, pace, throttles, quick: undefined, quietUntil: Math.max(flow.quietUntil ?? 0, until) };
}

function intervalOf({ pace }: Flow, { rateLimit }: Limits): number | undefined {
  const rates = [pace?.perSecond, rateLimit].filter((rate) => rate !== undefined);
  return rates.length > 0 ? SECOND / Math.min(...rates) : undefined;
}

/** The earliest moment at which a request may start, whatever is under way. */
export function nextStart(flow: Flow, limits: Limits): number {
  const { breaker, bookedAt, quietUntil = 0 } = flow;
  const interval = intervalOf(flow, limits);
  const probeAt = breaker.state === 'open' && limits.whenDown === 'hold' ? breaker.probeAt : 0;
  return Math.max(quietUntil, probeAt, interval && bookedAt !== undefined ? bookedAt + interval : 0);
}

/** How many requests may start at `now`, beside the `open` ones. `atOnce` is the most that the pump gives it. */
export function allowance(
  flow: Flow,
  limits: Limits,
  { open, atOnce }: Record<'open' | 'atOnce', number>,
  now: number,
): number {
  const from = nextStart(flow, limits);
  if (from > now) return 0;
  const most = isHolding(flow, limits) || flow.suspect ? 1 : Math.min(atOnce, limits.maxConcurrency ?? atOnce);
  const interval = intervalOf(flow, limits);
  const byRate = interval ? 1 + Math.floor(Math.min(CATCH_UP, now - from) / interval) : most;
  return Math.max(0, Math.min(most - open, byRate));
}

/** Whether nothing but the pump can keep to what the destination needs. */
export function needsPump({ breaker, pace, quietUntil = 0 }: Flow, limits: Limits, now: number): boolean {
  const isLimited = (limits.maxConcurrency ?? limits.rateLimit) !== undefined;
  return isLimited || breaker.state === 'open' || pace !== undefined || quietUntil > now;
}

/** Whether it has been quick for long enough since the direct path gave it up. */
export function hasCalmed({ quick }: Flow, divertedAt: number): boolean {
  return quick !== undefined && quick.until - Math.max(quick.since, divertedAt) >= CALM;
}
