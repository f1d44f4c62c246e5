import { LRUCache } from 'lru-cache';
import { parseEventMessage } from '../contract/event-message.ts';
import type { StagewireEvent } from '../contract/events.ts';
import type { Endpoint } from './endpoint.ts';

/** Tells of each event that the engine publishes, once, whatever its sinks then do. */
export function watchEvents(endpoint: Endpoint, listener: (event: StagewireEvent) => void): () => void {
  const seen = new LRUCache<string, true>({ max: 1000 });
  return endpoint.observe((call, status) => {
    if (status !== 200 || !call.operation.startsWith('SendMessage') || !call.body.includes('evt_')) return;
    for (const { MessageGroupId, MessageBody } of call.input.Entries ?? [call.input]) {
      if (!/^evt_\w{32}\./.test(MessageGroupId)) continue;
      const { event } = parseEventMessage(MessageBody);
      if (!seen.has(event.id)) listener(event);
      seen.set(event.id, true);
    }
  });
}
