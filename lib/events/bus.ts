import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { messageOf } from '../contract/errors.ts';
import type { StagewireEvent } from '../contract/events.ts';
import type { Receipt } from '../destinations/core/transport.ts';
import { clientOptions } from '../platform/clients.ts';

let client: EventBridgeClient | undefined;

/** Puts an event on an EventBridge bus, which is a name or an ARN. The whole CloudEvent is its `detail`. */
export async function putOnBus(bus: string, event: StagewireEvent): Promise<Receipt> {
  // A bus takes events only at its own region's endpoint.
  client ??= new EventBridgeClient(clientOptions({ region: bus.split(':')[3] }));
  const entry = {
    EventBusName: bus,
    Source: event.source,
    DetailType: event.type,
    Time: new Date(event.time),
    Detail: JSON.stringify(event),
  };
  try {
    // It can answer 200 and still refuse the entry.
    const { Entries: [{ EventId, ErrorCode, ErrorMessage } = {}] = [] } = await client.send(
      new PutEventsCommand({ Entries: [entry] }),
    );
    if (EventId) return { outcome: 'delivered' };
    return { outcome: 'unavailable', error: `EventBridge refused it: ${ErrorCode}: ${ErrorMessage}` };
  } catch (error) {
    return { outcome: 'unavailable', error: `EventBridge did not take it: ${messageOf(error)}` };
  }
}
