import { HTTP } from 'cloudevents';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { PASSWORD, startBroker } from '../support/broker.ts';
import { makeCertificates } from '../support/certificates.ts';
import { cli } from '../support/cli.ts';
import { manual, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

describe('events to a RabbitMQ destination', () => {
  let broker;
  let stack;

  beforeAll(async () => {
    const certificates = await makeCertificates();
    broker = await startBroker(certificates);
    const destination = {
      ...{ host: `127.0.0.1:${broker.tlsPort}`, tls: true, caFromEnv: 'CA', queue: 'events' },
      ...{ username: 'forwarder', passwordFromEnv: 'PASSWORD' },
    };
    stack = await startStack(
      {
        workflows: { definitions: { empty: manual() } },
        forwarder: { integrations: { ops: { provider: 'rabbitmq', destinations: { broker: destination } } } },
        events: { integration: 'ops', destination: 'broker', maxRetries: 1, retryDelays: [0] },
      },
      { env: { PASSWORD, CA: certificates.ca } },
    );
  });
  afterAll(() => Promise.all([stack?.stop(), broker?.stop()]));

  const dlq = (command) => cli(['dlq', command, '--queue', 'events', '--data-dir', stack.folder.file('data')]);
  const nextMessage = () => broker.asOwner((channel) => until(() => channel.get('events', { noAck: true })));

  test('an event is a persistent CloudEvent under its id', async () => {
    await broker.asOwner((channel) => channel.assertQueue('events'));
    const runId = await stack.launch('empty');
    const { properties, content } = await nextMessage();
    const event = HTTP.toEvent({ headers: { 'content-type': properties.contentType }, body: String(content) });
    expect(event).toMatchObject({ type: 'stagewire.run.ended', data: { runId, state: 'noResult' } });
    expect(properties).toMatchObject({
      messageId: event.id,
      deliveryMode: 2,
      contentType: 'application/cloudevents+json',
    });
  });

  test('an event that no queue takes is a dead letter, and arrives under its id when redriven', async () => {
    await broker.asOwner((channel) => channel.deleteQueue('events'));
    const runId = await stack.launch('empty');
    const [id] = await until(async () => (await dlq('list')).stdout.match(/evt_\w+/));
    await broker.asOwner((channel) => channel.assertQueue('events'));
    await dlq('redrive');
    expect(JSON.parse((await nextMessage()).content)).toMatchObject({ id, subject: runId });
  });
});
