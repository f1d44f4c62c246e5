import { InputError } from './errors.ts';
import type { StagewireEvent } from './events.ts';
import { isObject, member, parseJson } from './json.ts';
import { MESSAGE_FORMAT } from './messages.ts';

export const SINKS = ['destination', 'bus'] as const;

/** A message of the events queue. Each sink has its own, so that one which is down holds up no other. */
export interface EventMessage {
  readonly sink: (typeof SINKS)[number];
  readonly event: StagewireEvent;
}

export function eventMessageText({ sink, event }: EventMessage): string {
  return JSON.stringify({ stagewire: { format: MESSAGE_FORMAT, sink, event } });
}

export function parseEventMessage(text: string): EventMessage {
  const own = member(parseJson(text, 'the message'), 'stagewire');
  const [format, event] = [member(own, 'format'), member(own, 'event')];
  if (typeof format === 'number' && format > MESSAGE_FORMAT) {
    throw new InputError('invalid_message', `the message has format ${format}, which needs a newer Stagewire`);
  }
  const sink = SINKS.find((known) => known === member(own, 'sink'));
  if (!sink || !isObject(event) || typeof event.id !== 'string') {
    throw new InputError('invalid_message', 'this is no event; only the engine sends to the events queue');
  }
  return { sink, event: event as unknown as StagewireEvent };
}
