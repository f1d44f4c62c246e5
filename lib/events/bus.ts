import { DescribeEventBusCommand, EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { LRUCache } from 'lru-cache';
import { MINUTE } from '../contract/duration.ts';
import { isNamed, messageOf } from '../contract/errors.ts';
import type { StagewireEvent } from '../contract/events.ts';
import type { Receipt } from '../destinations/core/transport.ts';
import { clientOptions } from '../platform/clients.ts';

let client: EventBridgeClient | undefined;
/** The buses that were seen to exist. */
const known = new LRUCache<string, true>({ max: 10, ttl: MINUTE, ttlResolution: 0 });

/** `PutEvents` answers 200 for a bus that does not exist, and drops the event. */
async function isMissing(bridge: EventBridgeClient, bus: string): Promise<boolean> {
  if (known.has(bus)) return false;
  try {
    await bridge.send(new DescribeEventBusCommand({ Name: bus }));
  } catch (error) {
    if (isNamed(error, 'ResourceNotFoundException')) return true;
    // Another account's bus may let us put events, and not look.
    if (!isNamed(error, 'AccessDeniedException')) throw error;
  }
  known.set(bus, true);
  return false;
}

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
    if (await isMissing(client, bus))
      return { outcome: 'unavailable', error: `the bus ${bus} does not exist; create it, or correct events.bus` };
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
