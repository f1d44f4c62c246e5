import type { RuntimeConfig } from '../config/config.ts';
import { allOrFirstError } from '../contract/concurrency.ts';
import { eventMessageText, SINKS } from '../contract/event-message.ts';
import type { StagewireEvent } from '../contract/events.ts';
import { hash } from '../contract/identities.ts';
import { tenantKey } from '../platform/layout.ts';
import type { Backend } from '../runs/backend.ts';
import type { OwedEvent, Run } from '../workflow/run.ts';

// Owed events go to the events queue, from which the forwarder delivers them. An event's id follows from what is
// stored, so publishing it again after a crash makes the same event.

type Publisher = Backend & { readonly config: RuntimeConfig };

export function publishRunEvents(runtime: Publisher, run: Run, owed: readonly OwedEvent[]): Promise<void> {
  const { runId, tenant, workflow, key, device, sourceRef, traceId, startedAt } = run;
  const head = { runId, tenant, workflow, key, device, sourceRef, traceId, replay: run.replay?.label };
  const events = owed.map((event) => ({ ...event, subject: runId, data: { ...head, ...event.data } }));
  return publish(runtime, [tenantKey(tenant), runId, String(startedAt)], events);
}

type Occurrence = Pick<StagewireEvent, 'type' | 'subject'> & { name: string; at: number; data: object };

export async function publish(
  { config, queues, log }: Publisher,
  owner: string[],
  owed: readonly Occurrence[],
): Promise<void> {
  const { events: settings } = config;
  // A deployment has turned events off since these were owed.
  if (!settings) return;
  const sinks = SINKS.filter((sink) => settings[sink] !== undefined);
  const send = async ({ name, type, at, subject, data }: Occurrence): Promise<void> => {
    const id = `evt_${hash(...owner, name).slice(0, 32)}`;
    const head = { specversion: '1.0', id, source: settings.source, type, time: new Date(at).toISOString(), subject };
    const event = { ...head, datacontenttype: 'application/json', data } as StagewireEvent;
    // In a group of its own, a message that backs off holds up no other.
    const messages = sinks.map((sink) => ({ body: eventMessageText({ sink, event }), group: `${id}.${sink}` }));
    await allOrFirstError(
      messages.map((message) => queues.send(settings.queue, { ...message, deduplicationId: message.group })),
    );
    log.debug('event published', { eventId: id, type, subject });
  };
  await allOrFirstError(owed.map(send));
}
