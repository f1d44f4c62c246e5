import { MINUTE } from './duration.ts';

/**
 * How long a worker with no lease to keep waits for its next heartbeat, once it has worked for `workedMs`. That heartbeat
 * only shows that it lives, and tells it whether the stage has ended, so they come after 1, 3, 7, 12 and 17 minutes.
 */
export function unleasedPause(workedMs: number): number {
  return Math.min(MINUTE + workedMs, 5 * MINUTE);
}
