import { MINUTE } from './duration.ts';

/** A worker that is at work shows it within this time, or within a quarter of its stage's timeout if that is less. */
const PATIENCE = 2 * MINUTE;

/** How long a worker may take over its first sign of life before it counts as silent. */
export function firstPatience(timeoutMs: number): number {
  return Math.min(PATIENCE, timeoutMs / 4);
}

/** Whether a worker that waited a minute for its first heartbeat could be taken for silent. */
export function isShortTimeout(timeoutMs: number): boolean {
  return firstPatience(timeoutMs) < PATIENCE;
}

/**
 * How long a worker with no lease to keep waits for its next heartbeat, once it has worked for `workedMs`. That heartbeat
 * only shows that it lives, and tells it whether the stage has ended, so they come after 1, 3, 7, 12 and 17 minutes.
 */
export function unleasedPause(workedMs: number): number {
  return Math.min(MINUTE + workedMs, 5 * MINUTE);
}
