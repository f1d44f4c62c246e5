import { formatDuration } from '../../contract/duration.ts';
import { DeliveryError } from './causes.ts';

/** One time limit over all the steps of an attempt. */
export interface Deadline {
  /** Aborts, with a DeliveryError that names `step`, when the time is up. */
  readonly signal: AbortSignal;
  /** What the attempt is doing, as it would end the sentence "timed out after 15s…". */
  step: string;
  /** Waits for work that cannot be aborted, or that other attempts share, for as long as there is time. */
  wait<T>(step: string, work: Promise<T>): Promise<T>;
}

export async function withDeadline<T>(milliseconds: number, use: (deadline: Deadline) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const { signal } = controller;
  const deadline: Deadline = {
    signal,
    step: 'starting',
    wait: (step, work) =>
      new Promise((resolve, reject) => {
        deadline.step = step;
        const expire = (): void => reject(signal.reason);
        if (signal.aborted) expire();
        signal.addEventListener('abort', expire);
        work.then(resolve, reject).finally(() => signal.removeEventListener('abort', expire));
      }),
  };
  const timer = setTimeout(
    () => controller.abort(new DeliveryError(`timed out after ${formatDuration(milliseconds)} ${deadline.step}`)),
    milliseconds,
  );
  try {
    return await use(deadline);
  } finally {
    clearTimeout(timer);
  }
}
