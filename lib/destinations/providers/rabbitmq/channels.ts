import type { ChannelModel, ConfirmChannel } from 'amqplib';
import pLimit from 'p-limit';

/**
 * The broker answers a message that it refuses by closing the channel, which leaves every other unconfirmed message
 * there in doubt. So each publish has a channel to itself, and channels are reused.
 */
export interface Channels {
  /** Rejects with the broker's reason if it closes the channel. */
  lend<T>(use: (channel: ConfirmChannel) => Promise<T>): Promise<T>;
}

/** More than a batch needs, and far fewer than brokers allow on a connection. */
const MAX_CHANNELS = 16;

export function createChannels(connection: ChannelModel): Channels {
  const inTurn = pLimit(MAX_CHANNELS);
  const idle: ConfirmChannel[] = [];
  const failures = new WeakMap<ConfirmChannel, unknown>();

  async function open(): Promise<ConfirmChannel> {
    const channel = await connection.createConfirmChannel();
    return channel.on('error', (error) => failures.set(channel, error));
  }

  return {
    lend: (use) =>
      inTurn(async () => {
        const channel = idle.pop() ?? (await open());
        try {
          return await use(channel);
        } catch (error) {
          // The channel only says that it is closed; the reason came as an event.
          throw failures.get(channel) ?? error;
        } finally {
          if (!failures.has(channel)) idle.push(channel);
        }
      }),
  };
}
