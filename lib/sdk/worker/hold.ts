import type { Invocation } from '../types.ts';
import type { Delivery, Handling, Worker } from './interfaces.ts';
import { pause } from './waiting.ts';

export interface Patience {
  /** How often work that throws is tried. */
  readonly attempts: number;
  readonly pauseMs: number;
  readonly signal: AbortSignal;
}

const MAX_PAUSES = 12;

/**
 * Keeps an invocation in this process, and hands it to the worker until it is no longer deferred. Waiting for a claim,
 * a store or the API spends no attempt. The outcome is `deferred` only when `signal` has aborted.
 */
export async function hold(
  worker: Worker,
  invocation: Invocation,
  delivery: Delivery,
  { attempts, pauseMs, signal }: Patience,
): Promise<Handling> {
  for (let throws = 0; ; ) {
    const handling = await worker.handle(invocation, delivery);
    if (handling.outcome !== 'deferred') return handling;
    if (handling.threw && ++throws >= attempts) {
      return { outcome: 'refused', detail: `the work threw ${throws} times: ${handling.detail}` };
    }
    await pause(pauseMs * Math.min(MAX_PAUSES, handling.threw ? throws : 1), signal);
    if (signal.aborted) return handling;
  }
}
