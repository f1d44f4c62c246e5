import { messageOf } from '../../contract/errors.ts';
import type { RabbitChannel, RabbitConnection, RabbitMessage } from './amqp.ts';
import type { Log } from './interfaces.ts';

// A queue that Stagewire declares has no dead-letter exchange: with one, a worker's own declaration in Hub's way would
// be refused. The broker would drop what is rejected there, so the adapter moves it.

const QUEUE_HEADER = 'Stagewire-Dead-Letter-Queue';
const REASON_HEADER = 'Stagewire-Reason';
/** From RabbitMQ 4, a quorum queue drops a message that comes back once more than this. */
const DELIVERY_LIMIT = 20;

export interface DeadLetters {
  /** Whether the message would be lost if this process died now, and has somewhere better to go. */
  isLastChance(message: RabbitMessage): boolean;
  /** Settles a message that will not be worked on. */
  giveUp(channel: RabbitChannel, message: RabbitMessage, reason: string): Promise<void>;
}

export function deadLetters(
  connection: RabbitConnection | undefined,
  named: string | false | undefined,
  log: Log,
): DeadLetters {
  const returnsOf = ({ properties }: RabbitMessage): number => Number(properties.headers?.['x-delivery-count'] ?? 0);
  const queueOf = ({ properties }: RabbitMessage): string | undefined => {
    const queue = named ?? properties.headers?.[QUEUE_HEADER];
    return typeof queue === 'string' && queue ? queue : undefined;
  };

  async function move(channel: RabbitChannel, message: RabbitMessage, queue: string, reason: string): Promise<void> {
    const { messageId, contentType } = message.properties;
    // The broker's own headers, such as the count of deliveries, would be wrong in the next queue.
    const kept = Object.entries(message.properties.headers ?? {}).filter(([name]) => !name.startsWith('x-'));
    const headers = { ...Object.fromEntries(kept), [REASON_HEADER]: reason };
    const options = { persistent: true, mandatory: true, messageId, contentType, headers };
    if (!connection) {
      if (!channel.sendToQueue) throw new Error('the channel cannot publish');
      // If the account may not publish, trying closed the only channel and brought the message back. Once is enough.
      if (returnsOf(message) === 1) throw new Error('the account may lack the permission; give consume a connection');
      return void channel.sendToQueue(queue, message.content, options);
    }
    // A refusal closes its channel, so it is not the consumer's.
    const own = await connection.createConfirmChannel();
    let failure: Error | undefined;
    own.once('error', (error) => (failure = error));
    own.once('return', () => (failure = new Error(`there is no queue ${queue}`)));
    own.sendToQueue(queue, message.content, options);
    await own.waitForConfirms().catch((error: Error) => (failure ??= error));
    await own.close().catch(() => undefined);
    if (failure) throw failure;
  }

  return {
    isLastChance: (message) => returnsOf(message) >= DELIVERY_LIMIT && queueOf(message) !== undefined,
    async giveUp(channel, message, reason) {
      const queue = queueOf(message);
      try {
        if (!queue) return channel.reject(message, false);
        await move(channel, message, queue, reason);
        log('dead-lettered', { executionId: message.properties.messageId, queue, detail: reason });
      } catch (error) {
        log('rejected, and not dead-lettered', { executionId: message.properties.messageId, detail: messageOf(error) });
        return channel.reject(message, false);
      }
      channel.ack(message);
    },
  };
}
