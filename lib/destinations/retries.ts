import { HOUR, MINUTE, SECOND } from '../contract/duration.ts';
import { clip } from '../contract/text.ts';
import type { Attempt } from '../workflow/run.ts';
import type { Receipt } from './core/transport.ts';

export const DEFAULT_RETRY_DELAYS = [5 * SECOND, 30 * SECOND, 2 * MINUTE, 10 * MINUTE, 30 * MINUTE];

const MAX_RETRY_AFTER = HOUR;
/** Spreads out the retries of runs that failed together. */
const JITTER = 0.2;
const ERROR_BYTES = 400;

export interface AttemptContext {
  readonly round: number;
  /** How many attempts this round has had before. */
  readonly earlier: number;
  readonly startedAt: number;
  readonly endedAt: number;
  /** In [0, 1). */
  readonly random: number;
}

/** The part of a binding that says when to try again. */
export interface Retries {
  readonly maxRetries: number;
  readonly retryDelaysMs: readonly number[];
}

export function delayAfter({ retryDelaysMs }: Retries, earlier: number): number {
  return retryDelaysMs[Math.min(earlier, retryDelaysMs.length - 1)] ?? 0;
}

/** The longest that a policy keeps a message waiting, unless the destination asks for more. */
export function longestBackOff(policy: Retries): number {
  const delays = Array.from({ length: policy.maxRetries }, (_, earlier) => delayAfter(policy, earlier));
  return delays.reduce((sum, delay) => sum + delay, 0) * (1 + JITTER);
}

/** The record of one attempt, which also says whether and when another follows. */
export function attemptOf(receipt: Receipt, policy: Retries, context: AttemptContext): Attempt {
  const { round, earlier, startedAt, endedAt, random } = context;
  const base = { round, at: startedAt, durationMs: endedAt - startedAt, status: receipt.status };
  if (receipt.outcome === 'delivered') return { ...base, outcome: 'delivered' };
  const error = clip(receipt.error, ERROR_BYTES);
  if (receipt.outcome === 'refused' || earlier >= policy.maxRetries) return { ...base, outcome: 'failed', error };

  const delay =
    receipt.retryAfterMs === undefined
      ? delayAfter(policy, earlier) * (1 + JITTER * (2 * random - 1))
      : Math.min(receipt.retryAfterMs, MAX_RETRY_AFTER);
  return { ...base, outcome: 'retrying', error, retryAt: endedAt + Math.round(delay) };
}
