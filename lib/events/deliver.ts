import { DeadLetter } from '../contract/errors.ts';
import { type EventMessage, parseEventMessage } from '../contract/event-message.ts';
import type { Receipt } from '../destinations/core/transport.ts';
import { fileDestinationId } from '../destinations/directory.ts';
import { attemptOf, type Retries } from '../destinations/retries.ts';
import { traceparentOf } from '../destinations/traceparent.ts';
import type { ForwarderRuntime } from '../functions/forwarder/runtime.ts';
import type { Received } from '../platform/batch.ts';

/**
 * Makes one attempt at delivering an event, and returns the milliseconds until the next. Nothing stores an event's
 * attempts, so its receives count as them, and a redriven one starts afresh.
 */
export async function deliverEvent(
  runtime: ForwarderRuntime,
  retries: Retries,
  { body, receives }: Received,
): Promise<number | undefined> {
  const message = parseEventMessage(body);
  const { sink, event } = message;
  const startedAt = Date.now();
  const receipt = await send(runtime, message);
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

async function send(runtime: ForwarderRuntime, { sink, event }: EventMessage): Promise<Receipt> {
  const { events, listings } = runtime.config;
  const target = events?.[sink];
  if (sink === 'bus' && target) return (await import('./bus.ts')).putOnBus(target, event);
  const listing = target && listings.find(({ id }) => id === fileDestinationId(target));
  if (!listing) return { outcome: 'refused', error: `events.${sink} is no longer in the configuration` };
  return (await runtime.senderFor(listing)).deliver({
    executionId: event.id,
    traceparent: traceparentOf('traceId' in event.data ? event.data.traceId : event.id),
    contentType: 'application/cloudevents+json',
    body: Buffer.from(JSON.stringify(event)),
  });
}
