import { SECOND } from '../../contract/duration.ts';
import { messageOf } from '../../contract/errors.ts';
import type { ConfirmChannel, RabbitChannel, RabbitConnection, RabbitMessage } from './amqp.ts';
import { deadLetters } from './dead-letter.ts';
import { hold } from './hold.ts';
import type { Consumer, Handling, Worker } from './interfaces.ts';
import { deliveryIn, readInvocation } from './invocation.ts';
import { checkCount, checkPostsResults } from './settings.ts';
import { type Subscription, subscribe } from './subscription.ts';
import { backOff, pause } from './waiting.ts';

export interface ConsumeOptions {
  readonly queue: string;
  /**
   * How many invocations are worked on at once.
   * @default 10
   */
  readonly concurrency?: number;
  /**
   * How long a deferred message is held before the worker gets it again.
   * @default 5 seconds
   */
  readonly requeueAfterMs?: number;
  /**
   * With `completionMode: delivered`: how often work that throws is tried before its message is given up on.
   * @default 20
   */
  readonly attempts?: number;
  /**
   * Where a message that is given up on goes. `false` rejects it, for a queue with a dead-letter exchange.
   * @default - the destination's, if it has `declareQueue`
   */
  readonly deadLetterQueue?: string | false;
}

const MAX_REOPEN_PAUSE_MS = 30 * SECOND;

/**
 * A message is acknowledged only after its callback, so the broker delivers it again if the process dies. Given a
 * connection, it opens channels as it needs them; with amqplib's `recovery`, it outlasts the broker's restart.
 */
export async function consume(
  worker: Worker,
  source: RabbitChannel | RabbitConnection,
  options: ConsumeOptions,
): Promise<Consumer> {
  const { queue, concurrency = 10, requeueAfterMs: pauseMs = 5 * SECOND, attempts = 20 } = options;
  checkPostsResults(worker, 'consume');
  checkCount('attempts', attempts);
  const connection = 'createConfirmChannel' in source ? source : undefined;
  const dead = deadLetters(connection, options.deadLetterQueue, worker.log);
  const open = new Set<Promise<void>>();
  const stopping = new AbortController();
  const { signal: stop } = stopping;
  const stopped = new Promise<undefined>((resolve) => stop.addEventListener('abort', () => resolve(undefined)));

  // Waiting is done here and never by requeueing, which a quorum queue counts towards dropping the message.
  async function handle(message: RabbitMessage, signal: AbortSignal): Promise<Handling> {
    if (dead.isLastChance(message)) return { outcome: 'refused', detail: "it has reached the broker's delivery limit" };
    try {
      const delivery = deliveryIn((name) => message.properties.headers?.[name]);
      return await hold(worker, readInvocation(message.content), delivery, { attempts, pauseMs, signal });
    } catch (error) {
      worker.log('refused', { detail: messageOf(error) });
      return { outcome: 'refused', detail: messageOf(error) };
    }
  }

  async function settle(channel: RabbitChannel, message: RabbitMessage, signal: AbortSignal): Promise<void> {
    const { outcome, detail = '' } = await handle(message, signal);
    if (outcome === 'refused') await dead.giveUp(channel, message, detail);
    else if (outcome === 'deferred') channel.reject(message, true);
    else channel.ack(message);
  }

  const consumeOn = (channel: RabbitChannel): Promise<Subscription> =>
    subscribe(channel, { queue, concurrency }, (message, signal) => {
      const settling = settle(channel, message, signal)
        .catch((error: unknown) => worker.log('the broker will deliver this again', { detail: messageOf(error) }))
        .finally(() => open.delete(settling));
      open.add(settling);
    });

  let own: ConfirmChannel | undefined;
  const closeOwn = async (): Promise<unknown> => own?.close().catch(() => undefined);

  /** Nothing once it is stopped. Throws when the connection is closed for good. */
  async function reopen(through: RabbitConnection, lost: Error): Promise<Subscription | undefined> {
    // A connection that recovers makes the caller wait for a channel. It refuses one only at the moment that it breaks.
    for (let cause: unknown = lost, tries = 0, refusals = 0; refusals < 2; tries++) {
      worker.log('opening another channel', { queue, detail: messageOf(cause) });
      void closeOwn();
      own = undefined;
      await pause(backOff(tries, MAX_REOPEN_PAUSE_MS), stop);
      try {
        own = stop.aborted ? undefined : await Promise.race([through.createConfirmChannel(), stopped]);
        return own && (await consumeOn(own));
      } catch (error) {
        cause = error;
        refusals = own ? 0 : refusals + 1;
      }
    }
    throw new Error(`${lost.message}, and so has its connection; connect with { recovery: true } to outlast that`);
  }

  async function run(first: Subscription): Promise<void> {
    for (let subscription: Subscription | undefined = first; subscription; ) {
      const cause: Error | undefined = await Promise.race([subscription.lost, stopped]);
      if (!cause) return subscription.cancel();
      if (!connection) throw cause;
      subscription = await reopen(connection, cause);
    }
  }

  connection?.on('error', (error) => worker.log('the connection to the broker failed', { detail: messageOf(error) }));
  own = await connection?.createConfirmChannel();
  // Work goes on without its channel, and its result needs none. A process that exits on `done` must not cut it off.
  const done = run(await consumeOn(own ?? (source as RabbitChannel))).finally(() => Promise.all(open).then(closeOwn));
  return {
    done,
    async stop() {
      stopping.abort();
      await done.catch(() => undefined);
    },
  };
}
