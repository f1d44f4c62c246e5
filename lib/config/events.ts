import * as z from 'zod';
import { EVENT_TYPES } from '../contract/events.ts';
import { quote } from '../contract/text.ts';
import { destinationName } from '../destinations/directory.ts';
import { DEFAULT_RETRY_DELAYS } from '../destinations/retries.ts';
import { type Report, suggest } from '../input/findings.ts';
import { oneOf, section, text, textLike } from '../input/scalars.ts';
import type { EventSettings } from './config.ts';
import { type ForwarderFile, retryKeys } from './forwarder-schema.ts';

const BUS = /^(arn:aws[\w-]*:events:[a-z0-9-]+:\d{12}:event-bus\/)?[\w.-]{1,256}$/;

export const eventsSchema = section({
  integration: text.optional().describe('With destination: a webhook or broker under forwarder.integrations'),
  destination: text.optional(),
  bus: textLike(z.string().regex(BUS, "must be an EventBridge bus's name or ARN"))
    .optional()
    .describe('An EventBridge bus, by name or ARN'),
  types: z.array(oneOf(EVENT_TYPES)).min(1).optional().describe('Default: all'),
  ...retryKeys,
});

type EventsFile = z.infer<typeof eventsSchema>;

export function compileEvents(written: EventsFile, forwarder: ForwarderFile, report: Report): EventSettings {
  const { integration, destination, bus, types = EVENT_TYPES, maxRetries, retryDelays } = written;
  if (integration && destination) checkDestination(integration, destination, forwarder, report);
  else if (integration || destination) {
    report.error(['events', integration ? 'destination' : 'integration'], 'is missing; the two keys go together');
  } else if (!bus) report.error(['events'], 'go nowhere; set integration and destination, or bus');
  return {
    source: 'stagewire',
    queue: 'stagewire-events.fifo',
    types: [...new Set(types)],
    destination: integration && destination && destinationName(integration, destination),
    bus,
    maxRetries,
    retryDelaysMs: retryDelays ?? DEFAULT_RETRY_DELAYS,
  };
}

function checkDestination(integration: string, name: string, { integrations }: ForwarderFile, report: Report): void {
  const unknown = (key: string, wanted: string, known: object): void =>
    report.error(
      ['events', key],
      `names ${quote(wanted)}, which is not defined; ${suggest(wanted, Object.keys(known))}`,
    );
  const found = Object.hasOwn(integrations, integration) ? integrations[integration] : undefined;
  if (!found) unknown('integration', integration, integrations);
  else if (!Object.hasOwn(found.destinations, name)) unknown('destination', name, found.destinations);
  else if (found.provider === 'pull') {
    report.error(['events', 'integration'], 'is pulled by workers, and events are sent; name a webhook or a broker');
  }
}
