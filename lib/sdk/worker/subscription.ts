import { setMaxListeners } from 'node:events';
import type { RabbitChannel, RabbitMessage } from './amqp.ts';

/** One consumer on one channel. */
export interface Subscription {
  /** Resolves with the cause when no more messages come. */
  readonly lost: Promise<Error>;
  /** Ends the waiting of the messages in hand, and takes no more. */
  cancel(): Promise<void>;
}

/** `onMessage` gets a signal that aborts when there is no point in holding the message any longer. */
export async function subscribe(
  channel: RabbitChannel,
  { queue, concurrency }: { readonly queue: string; readonly concurrency: number },
  onMessage: (message: RabbitMessage, signal: AbortSignal) => void,
): Promise<Subscription> {
  const over = new AbortController();
  const { signal } = over;
  setMaxListeners(0, signal);
  const lost = new Promise<Error>((resolve) => signal.addEventListener('abort', () => resolve(signal.reason)));
  const closed = (error?: Error): void =>
    over.abort(new Error(`the channel that consumed ${queue} has closed${error ? `: ${error.message}` : ''}`));
  // An `error` without a listener would end the process, and with it the work in hand.
  channel.once('error', closed);
  channel.once('close', closed);

  await channel.prefetch(concurrency);
  const { consumerTag } = await channel.consume(queue, (message) => {
    if (message) onMessage(message, signal);
    else over.abort(new Error(`the broker cancelled the consumer of ${queue}; was the queue deleted?`));
  });
  return {
    lost,
    async cancel() {
      // Until the broker has heard this, it would hand a requeued message straight back.
      if (!signal.aborted) await channel.cancel(consumerTag).catch(() => undefined);
      over.abort();
    },
  };
}
