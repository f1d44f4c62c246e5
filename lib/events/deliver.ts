import type { RuntimeConfig } from '../config/config.ts';
import { SECOND } from '../contract/duration.ts';
import { DeadLetter } from '../contract/errors.ts';
import { type EventMessage, parseEventMessage } from '../contract/event-message.ts';
import type { Receipt } from '../destinations/core/transport.ts';
import { fileDestinationId } from '../destinations/directory.ts';
import type { Listing } from '../destinations/listing.ts';
import { attemptOf, type Retries } from '../destinations/retries.ts';
import type { Sender } from '../destinations/sender.ts';
import { traceparentOf } from '../destinations/traceparent.ts';
import type { Received } from '../platform/batch.ts';
import type { Load } from '../platform/load.ts';
import type { Telemetry } from '../platform/telemetry.ts';

interface Courier extends Telemetry {
  readonly config: RuntimeConfig;
  senderFor(listing: Listing): Promise<Sender>;
}

/**
 * Makes one attempt at delivering an event, and returns the milliseconds until the next. Nothing stores an event's
 * attempts, so its receives count as them, and a redriven one starts afresh.
 */
export async function deliverEvent(
  runtime: Courier,
  retries: Retries,
  { body, receives, load, endsAt }: Received & { readonly load: Load; readonly endsAt: number },
): Promise<number | undefined> {
  const message = parseEventMessage(body);
  const { sink, event } = message;
  const startedAt = Date.now();
  const receipt = await load.carry(body.length, () => load.waitFor(send(runtime, message, endsAt)));
  const context = { round: 1, earlier: receives - 1, startedAt, endedAt: Date.now(), random: Math.random() };
  const { outcome, status, error, retryAt } = attemptOf(receipt, retries, context);

  const fields = { eventId: event.id, type: event.type, subject: event.subject, sink, status };
  if (outcome === 'delivered') {
    runtime.log.info('event delivered', fields);
    return undefined;
  }
  runtime.count('EventFailures');
  runtime.log.warn('event not delivered', { ...fields, attempt: receives, error });
  if (retryAt !== undefined) return Math.max(0, retryAt - Date.now());
  throw new DeadLetter('undelivered', `the ${sink} did not take ${event.type} ${event.id}: ${error}`);
}

async function send(runtime: Courier, { sink, event }: EventMessage, endsAt: number): Promise<Receipt> {
  const { events, listings } = runtime.config;
  const target = events?.[sink];
  if (sink === 'bus' && target) return (await import('./bus.ts')).putOnBus(target, event);
  const listing = target && listings.find(({ id }) => id === fileDestinationId(target));
  if (!listing) return { outcome: 'refused', error: `events.${sink} is no longer in the configuration` };
  return (await runtime.senderFor(listing)).deliver({
    executionId: event.id,
    startBy: endsAt - listing.timeoutMs - SECOND,
    traceparent: traceparentOf('traceId' in event.data ? event.data.traceId : event.id),
    contentType: 'application/cloudevents+json',
    body: Buffer.from(JSON.stringify(event)),
  });
}
