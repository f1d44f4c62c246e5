import { MINUTE } from '../../../contract/duration.ts';
import { messageOf } from '../../../contract/errors.ts';
import type { CreateTransport, Delivery, Receipt } from '../../core/transport.ts';
import { DeliveryError } from '../../net/causes.ts';
import type { Deadline } from '../../net/deadline.ts';
import type { RabbitMqDestination } from './destination.ts';
import { type Link, openLink } from './link.ts';

/** A frozen function sends no heartbeats, and by then the broker has given its connection up. */
const MAX_IDLE = 2 * MINUTE;

const NACKED = /nacked/;
const TOO_LARGE = /PRECONDITION.FAILED.*size/;
/** amqplib has only the broker's words for these. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [/Handshake terminated.*ACCESS.REFUSED/, 'the broker refused the login; check the username and the password'],
  [
    /ConnectionOpenOk|NOT.ALLOWED/,
    'the broker refused the vhost; check that it exists and that the account may use it',
  ],
  [/ACCESS.REFUSED/, 'the account lacks a permission'],
  [/NOT.FOUND/, 'the exchange does not exist'],
  [TOO_LARGE, "the invocation is over the broker's size limit; narrow the binding's fields"],
  [NACKED, 'the broker did not accept the message; the queue may be full'],
  [/opening handshake/, 'the broker hung up before the login; check the port and the tls setting'],
  [/CONNECTION.FORCED|Unexpected close|[Cc]hannel closed|Heartbeat/, 'the connection to the broker was lost'],
];

/** Delivered means persistent, confirmed and not returned. One connection serves all deliveries. */
export const createRabbitMqTransport: CreateTransport<RabbitMqDestination> = (destination, settings) => {
  let link: Link | undefined;
  let opening: Promise<Link> | undefined;
  let lastUsed = Date.now();

  /** A batch's deliveries share one connect. */
  function reopen(deadline: Deadline): Promise<Link> {
    if (opening) return deadline.wait(`connecting to ${destination.host}`, opening);
    opening = openLink(destination, settings, deadline)
      .then((opened) => (link = opened))
      .finally(() => (opening = undefined));
    return opening;
  }

  async function publish(through: Link, delivery: Delivery, deadline: Deadline): Promise<Receipt> {
    try {
      if (await through.publish(delivery, deadline)) return { outcome: 'delivered' };
      return { outcome: 'unavailable', error: unroutable(destination) };
    } catch (error) {
      const concernsOneMessage = [NACKED, TOO_LARGE].some((pattern) => pattern.test(messageOf(error)));
      // A blocked connection is kept, to hear when the alarm ends; new ones would only pile up on the broker.
      if (!through.blocked && !concernsOneMessage) through.destroy();
      throw error;
    }
  }

  async function send(delivery: Delivery, deadline: Deadline): Promise<Receipt> {
    if (Date.now() - lastUsed > MAX_IDLE) link?.destroy();
    lastUsed = Date.now();
    const kept = link;
    if (kept?.open) {
      try {
        return await publish(kept, delivery, deadline);
      } catch (error) {
        // A kept connection is often dead after Lambda thaws, which says nothing about the broker's health.
        if (kept.open || deadline.signal.aborted) throw error;
      }
    }
    return publish(link?.open ? link : await reopen(deadline), delivery, deadline);
  }

  return {
    send: (delivery, deadline) =>
      send(delivery, deadline).catch((error: unknown) => {
        const said = messageOf(error);
        const cause = error instanceof DeliveryError ? undefined : CAUSES.find(([pattern]) => pattern.test(said));
        throw cause
          ? new DeliveryError(`${cause[1]}: ${settings.quote(said)}`, { final: TOO_LARGE.test(said) })
          : error;
      }),
    close: async () => link?.close(),
  };
};

function unroutable({ queue, exchange, routingKey, declareQueue }: RabbitMqDestination): string {
  if (!queue) return `the exchange ${exchange} has no queue bound for the routing key ${JSON.stringify(routingKey)}`;
  return `the queue ${queue} does not exist; ${declareQueue ? 'the next attempt declares it' : 'create it, or set declareQueue'}`;
}
