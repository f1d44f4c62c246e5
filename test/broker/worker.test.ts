import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { consume, createWorker } from '../../lib/sdk/worker.ts';
import { PASSWORD, startBroker } from '../support/broker.ts';
import { makeCertificates } from '../support/certificates.ts';
import { FROM_SOURCE, useExampleStack } from '../support/example-workers.ts';
import { until } from '../support/until.ts';
import { invocationFor, startWorker } from '../support/workers.ts';

let broker;
beforeAll(async () => {
  broker = await startBroker(await makeCertificates());
});
afterAll(() => broker?.stop());

const rig = useExampleStack(() => broker.port);
const { env, finish } = rig;
const workerThat = (work) =>
  createWorker({ callbackOrigin: rig.stack.apiUrl, token: env.STAGEWIRE_TOKEN, log: vi.fn() }, work);

test('the example RabbitMQ worker stores blocks, reports an error, and stops on SIGTERM', async () => {
  await broker.asOwner((channel) => channel.assertQueue('invocations'));
  const login = { AMQP_URL: `amqp://127.0.0.1:${broker.port}`, AMQP_USERNAME: 'owner', AMQP_PASSWORD: PASSWORD };
  const worker = await startWorker([FROM_SOURCE, 'examples/workers/rabbitmq.ts'], { env: { ...env, ...login } });
  const { key } = await finish('rabbit');
  expect((await rig.stack.request('GET', `/media?key=${key}`)).body.tagNames).toEqual(['person']);
  expect((await finish('rabbit', { inputs: {} })).stages[0].reason).toContain('data.seen is missing');
  expect((await worker.stop()).code).toBe(0);
  expect((await broker.asOwner((channel) => channel.checkQueue('invocations'))).messageCount).toBe(0);
});

describe('the RabbitMQ adapter', () => {
  const message = () => Buffer.from(JSON.stringify(invocationFor('', { callback: undefined })));

  test('requeues deferred work, and dead-letters what is no invocation', () =>
    broker.asOwner(async (channel) => {
      await channel.assertQueue('dead');
      await channel.assertQueue('mixed', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
      const work = vi.fn().mockRejectedValueOnce(new Error('busy'));
      const consumer = await consume(workerThat(work), channel, { queue: 'mixed', requeueAfterMs: 1 });
      channel.sendToQueue('mixed', Buffer.from('nonsense'));
      channel.sendToQueue('mixed', message());
      expect(String((await until(() => channel.get('dead'))).content)).toBe('nonsense');
      await until(() => work.mock.calls.length === 2);
      await consumer.stop();
      await consumer.done;
      await channel.recover();
      expect(await channel.get('mixed')).toBe(false);
    }));

  test('leaves a message with the broker when the connection ends during the work', async () => {
    const gate = Promise.withResolvers();
    const work = vi.fn(() => gate.promise);
    const { ending } = await broker.asOwner(async (channel) => {
      await channel.assertQueue('interrupted');
      const consumer = await consume(workerThat(work), channel, { queue: 'interrupted' });
      channel.sendToQueue('interrupted', message());
      await until(() => work.mock.calls.length === 1);
      return { ending: consumer.done.catch((error) => error.message) };
    });
    gate.resolve();
    expect(await ending).toMatch(/has closed/);
    const again = await broker.asOwner((channel) => until(() => channel.get('interrupted')));
    expect(again.fields.redelivered).toBe(true);
  });

  test('ends with an error when its queue is deleted', () =>
    broker.asOwner(async (channel) => {
      await channel.assertQueue('doomed');
      const { done } = await consume(workerThat(vi.fn()), channel, { queue: 'doomed' });
      await Promise.all([expect(done).rejects.toThrow(/queue deleted/), channel.deleteQueue('doomed')]);
    }));
});
