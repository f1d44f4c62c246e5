import { setTimeout as sleep } from 'node:timers/promises';

const FIRST_DELAY_MS = 250;
/** Node runs a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Doubles with each try, with jitter. */
export function backOff(tries: number, maxMs: number): number {
  return Math.min(maxMs, FIRST_DELAY_MS * 2 ** tries) * (0.5 + Math.random() / 2);
}

/** Waits, or less when `signal` aborts. */
export async function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  await sleep(Math.min(MAX_TIMER_MS, Math.max(0, milliseconds)), undefined, { signal }).catch(() => undefined);
}

/** The work's value, or nothing if that takes longer. */
export function within<T>(milliseconds: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), Math.min(MAX_TIMER_MS, milliseconds));
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
