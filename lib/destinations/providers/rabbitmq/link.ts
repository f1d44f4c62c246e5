import { isIP } from 'node:net';
import amqp, { type ChannelModel, type ConfirmChannel } from 'amqplib';
import { SECOND } from '../../../contract/duration.ts';
import type { Delivery, Settings } from '../../core/transport.ts';
import { codeOf } from '../../net/causes.ts';
import { type Deadline, withDeadline } from '../../net/deadline.ts';
import { findRoute, socketOptions } from '../../net/network.ts';
import { secureContextOf } from '../../net/tls.ts';
import { createChannels } from './channels.ts';
import type { RabbitMqDestination } from './destination.ts';
import type { Guard } from './guard.ts';
import { createGuard } from './guard.ts';

/** One connection with its channels. Once it has failed it stays closed. */
export interface Link {
  readonly open: boolean;
  /** The broker has said that it takes no messages for now, and is still there. */
  readonly blocked: boolean;
  /** Resolves on the broker's confirm: true, or false if the message reached no queue. */
  publish(delivery: Delivery, deadline: Deadline): Promise<boolean>;
  /** Cuts the connection: a frozen or blocked broker would never answer a polite close. */
  destroy(): void;
  close(): Promise<void>;
}

const PRECONDITION_FAILED = '406';
const CLOSE_TIMEOUT = SECOND;

export async function openLink(
  destination: RabbitMqDestination,
  settings: Settings,
  deadline: Deadline,
): Promise<Link> {
  const life = new AbortController();
  try {
    const guard = createGuard();
    const connection = await connect(destination, settings, deadline, { signal: life.signal, onread: guard.onread });
    const link = linkOver(connection, destination, life, guard);
    guard.open();
    return link;
  } catch (error) {
    life.abort();
    throw error;
  }
}

async function connect(
  { host, tls, vhost, allowPrivateNetwork, username, usernameFromEnv, passwordFromEnv }: RabbitMqDestination,
  settings: Settings,
  deadline: Deadline,
  ofSocket: { signal: AbortSignal; onread: Guard['onread'] },
): Promise<ChannelModel> {
  const url = new URL(`amqp://${host}`);
  const place = { hostname: url.hostname, port: Number(url.port) || (tls ? 5671 : 5672), allowPrivateNetwork };
  const route = await deadline.wait(`resolving ${url.hostname}`, findRoute(settings.network, place));
  const user = usernameFromEnv ? settings.secret(usernameFromEnv) : username;
  const options = {
    ...socketOptions(route),
    ...(tls && { secureContext: secureContextOf(settings.tls), servername: isIP(route.host) ? undefined : route.host }),
    ...ofSocket,
    clientProperties: { connection_name: 'stagewire-forwarder' },
    // Without a password, the client certificate says who we are.
    credentials:
      user && passwordFromEnv
        ? amqp.credentials.plain(user, settings.secret(passwordFromEnv))
        : amqp.credentials.external(),
  };
  const protocol = tls ? 'amqps' : 'amqp';
  const address = { protocol, hostname: route.host, port: route.port, vhost: encodeURIComponent(vhost) };
  return deadline.wait(`connecting to ${url.hostname}:${route.port}`, amqp.connect(address, options));
}

function linkOver(
  connection: ChannelModel,
  destination: RabbitMqDestination,
  life: AbortController,
  guard: Guard,
): Link {
  const unconfirmed = new Map<Deadline, Promise<boolean>>();
  let declared: Promise<void> | undefined;
  let failure: unknown;
  let block: (PromiseWithResolvers<void> & { step: string }) | undefined;
  const unblock = (): void => {
    block?.resolve();
    block = undefined;
  };
  const fail = (error?: unknown): void => {
    failure ??= error;
    life.abort();
    unblock();
  };
  // An `error` without a listener would end the process.
  connection.on('error', fail).on('close', fail).on('unblocked', unblock);
  connection.on('blocked', (reason: string) => {
    const resource = /disk/.test(reason) ? 'disk' : 'memory';
    block ??= {
      ...Promise.withResolvers<void>(),
      step: `because the broker blocks publishers under a ${resource} alarm`,
    };
    for (const deadline of unconfirmed.keys()) deadline.step = block.step;
  });

  const channels = createChannels(connection);

  async function routed(channel: ConfirmChannel, delivery: Delivery, deadline: Deadline): Promise<boolean> {
    // It may have waited for a channel until it was reported as not delivered.
    deadline.signal.throwIfAborted();
    using _underWay = guard.publishing(delivery.body.length);
    let returned = false;
    // The broker confirms an unroutable message too, just after it has returned it.
    const onReturn = (): void => {
      returned = true;
      declared = undefined;
    };
    channel.on('return', onReturn);
    await confirmed(channel, destination, delivery).finally(() => channel.off('return', onReturn));
    return !returned;
  }

  return {
    get open() {
      return !life.signal.aborted;
    },
    get blocked() {
      return block !== undefined;
    },

    async publish(delivery, deadline) {
      try {
        // What is written now would lie in the socket, and arrive long after it was reported as not delivered.
        if (block) await deadline.wait(block.step, block.promise);
        if (destination.declareQueue) {
          declared ??= declareQueues(connection, destination);
          await deadline.wait('declaring the queue', declared);
        }
        const published = channels.lend((channel) => routed(channel, delivery, deadline));
        unconfirmed.set(deadline, published);
        return await deadline.wait("waiting for the broker's confirm", published);
      } catch (error) {
        // A channel only says that it is closed; the connection's reason came as an event.
        throw deadline.signal.aborted ? error : (failure ?? error);
      } finally {
        unconfirmed.delete(deadline);
      }
    },

    destroy: () => fail(),

    async close() {
      const goodbye = (): Promise<void> => Promise.allSettled(unconfirmed.values()).then(() => connection.close());
      await withDeadline(CLOSE_TIMEOUT, (deadline) => deadline.wait('closing', goodbye())).then(() => fail(), fail);
    },
  };
}

function confirmed(
  channel: ConfirmChannel,
  { queue, exchange = '', routingKey = '' }: RabbitMqDestination,
  { executionId, traceparent, body, headers, contentType = 'application/json' }: Delivery,
): Promise<void> {
  const options = {
    persistent: true,
    mandatory: true,
    messageId: executionId,
    contentType,
    timestamp: Math.floor(Date.now() / 1000),
    headers: { ...headers, traceparent },
  };
  return new Promise((resolve, reject) => {
    channel.publish(exchange, queue || routingKey, body, options, (error) => (error ? reject(error) : resolve()));
  });
}

/** Durable quorum queues with no other argument, as Hub declares them, so that a worker's own declaration agrees. */
async function declareQueues(
  connection: ChannelModel,
  { queue = '', deadLetterQueue = '' }: RabbitMqDestination,
): Promise<void> {
  for (const name of [deadLetterQueue, queue]) {
    // A refused declaration closes its channel, so each has its own.
    const channel = (await connection.createChannel()).on('error', () => undefined);
    try {
      await channel.assertQueue(name, { durable: true, arguments: { 'x-queue-type': 'quorum' } });
      await channel.close();
    } catch (error) {
      // The queue exists with other arguments, which are its owner's business.
      if (codeOf(error) !== PRECONDITION_FAILED) throw error;
    }
  }
}
