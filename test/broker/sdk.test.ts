import { randomUUID } from 'node:crypto';
import amqp from 'amqplib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { consume, memoryStore, PermanentError } from '../../lib/sdk/worker.ts';
import { PASSWORD, startBroker } from '../support/broker.ts';
import { makeCertificates } from '../support/certificates.ts';
import { until } from '../support/until.ts';
import { workerWithApi } from '../support/worker-api.ts';
import { invocationFor, startWorker } from '../support/workers.ts';

/** More than the 20 returns after which a quorum queue drops a message. */
const MANY = 30;
let broker;

beforeAll(async () => {
  broker = await startBroker(await makeCertificates());
  await broker.control('eval', 'application:set_env(rabbit, channel_tick_interval, 200).');
});
afterAll(() => broker?.stop());

async function connect(options = {}, username = 'owner') {
  const connection = await amqp.connect(
    { hostname: '127.0.0.1', port: broker.port, username, password: PASSWORD },
    options,
  );
  onTestFinished(() => connection.close().catch(() => undefined));
  return connection;
}

/** A queue and its dead-letter queue as `declareQueue` makes them, with one message as the forwarder sends it. */
async function queueWith(invocation, more = {}) {
  const queue = randomUUID();
  await broker.asOwner(async (channel) => {
    for (const name of [queue, `${queue}.dead`])
      await channel.assertQueue(name, { arguments: { 'x-queue-type': 'quorum', ...more } });
  });
  await publish(queue, invocation);
  return queue;
}

async function publish(queue, invocation) {
  const connection = await connect();
  const channel = await connection.createConfirmChannel();
  const headers = { 'Stagewire-Dispatch-Id': 'd1', 'Stagewire-Dead-Letter-Queue': `${queue}.dead` };
  channel.sendToQueue(queue, Buffer.from(JSON.stringify(invocation)), { persistent: true, headers });
  await channel.waitForConfirms();
  await connection.close();
}

const take = (queue) => broker.asOwner((channel) => until(() => channel.get(queue, { noAck: true })));
async function expectEmpty(queue) {
  for (const name of [queue, `${queue}.dead`]) expect(await broker.asOwner((channel) => channel.get(name))).toBe(false);
}

describe.each([
  ['a channel', async (username?) => (await connect({}, username)).createChannel()],
  ['a connection', (username?) => connect({}, username)],
])('on %s to RabbitMQ', (kind, source) => {
  const start = async (worker, queue, options = {}) => {
    const consumer = await consume(worker, await source(), { queue, requeueAfterMs: 1, ...options });
    onTestFinished(consumer.stop);
    return consumer;
  };

  test.each([
    ["a crashed twin's claim", () => 'busy'],
    ['an outage of the store', () => Promise.reject(new Error('store down'))],
  ])('the work is done after %s', async (_, obstacle) => {
    const claim = vi.fn(() => (claim.mock.calls.length <= MANY ? obstacle() : 'claimed'));
    const { worker, invocation, seen } = await workerWithApi(undefined, {}, { store: { ...memoryStore(), claim } });
    const queue = await queueWith(invocation);
    const consumer = await start(worker, queue);
    await until(() => seen.result.length === 1);
    await consumer.stop();
    expect(claim).toHaveBeenLastCalledWith(`${invocation.executionId}:d1`, expect.any(Number));
    await expectEmpty(queue);
  });

  test('a refused token loses no result, and repeats no work', async () => {
    const { worker, invocation, seen, work } = await workerWithApi(undefined, {
      result: () => (seen.result.length <= MANY ? 401 : 202),
    });
    await start(worker, await queueWith(invocation));
    await until(() => seen.result.length > MANY);
    expect(work).toHaveBeenCalledOnce();
  });

  test.each([
    [new Error('no disk'), MANY, /threw 30 times: no disk/],
    [new PermanentError('wrong codec'), 1, /wrong codec/],
  ])('work without a callback that throws %s ends in the dead-letter queue', async (error, tries, reason) => {
    const { worker, origin, work } = await workerWithApi(() => Promise.reject(error));
    const invocation = invocationFor(origin, { callback: undefined });
    const queue = await queueWith(invocation);
    const consumer = await start(worker, queue, { attempts: MANY });
    const { content, properties } = await take(`${queue}.dead`);
    expect([JSON.parse(content).runId, work.mock.calls.length]).toEqual([invocation.runId, tries]);
    expect(properties.headers['Stagewire-Reason']).toMatch(reason);
    await consumer.stop();
    await expectEmpty(queue);
  });

  test('a message that has crashed 20 workers is dead-lettered before the broker drops it', async () => {
    const { worker, invocation, work } = await workerWithApi();
    const queue = await queueWith(invocation);
    for (let crash = 0; crash < 20; crash++) await broker.asOwner((channel) => until(() => channel.get(queue)));
    await start(worker, queue);
    expect((await take(`${queue}.dead`)).properties.headers['Stagewire-Reason']).toMatch(/delivery limit/);
    expect(work).not.toHaveBeenCalled();
  });

  test('stop gives a held message back', async () => {
    const claim = vi.fn(() => 'busy');
    const { worker, invocation } = await workerWithApi(undefined, {}, { store: { ...memoryStore(), claim } });
    const queue = await queueWith(invocation);
    const consumer = await start(worker, queue, { requeueAfterMs: 3_600_000 });
    await until(() => claim.mock.calls.length === 1);
    await consumer.stop();
    expect((await take(queue)).properties.headers['x-delivery-count']).toBe(1);
  });

  test("work that outlasts the broker's consumer timeout is done once, and its result arrives", async () => {
    const gate = Promise.withResolvers();
    const { worker, invocation, seen, work, log } = await workerWithApi(() => gate.promise);
    const queue = await queueWith(invocation, { 'x-consumer-timeout': 1000 });
    const from = await source();
    const consumer = await consume(worker, from, { queue });
    const ending = consumer.done.then(
      () => 'stopped',
      (error) => [seen.result.length, error.message],
    );
    if (kind === 'a channel') await new Promise((resolve) => from.once('close', resolve));
    else await until(() => JSON.stringify(log.mock.calls).includes('timed out'));
    gate.resolve();
    if (kind === 'a channel') return expect(await ending).toEqual([1, expect.stringContaining('timed out')]);
    await publish(queue, { ...invocation, executionId: 'next' });
    await until(() => seen.result.length === 2);
    await consumer.stop();
    expect([await ending, work.mock.calls.length]).toEqual(['stopped', 2]);
    await expectEmpty(queue);
  });

  test('an account that may only read gets past a message that it cannot dead-letter', async () => {
    const username = randomUUID();
    await broker.control('add_user', username, PASSWORD);
    await broker.control('set_permissions', username, '^$', '^$', '.*');
    const { worker, log } = await workerWithApi();
    const queue = await queueWith('nonsense');
    let consumer = await consume(worker, await source(username), { queue });
    if (kind === 'a channel') {
      await expect(consumer.done).rejects.toThrow(/ACCESS.REFUSED/);
      consumer = await consume(worker, await source(username), { queue });
    }
    await until(() => log.mock.calls.some(([message]) => message === 'rejected, and not dead-lettered'));
    await consumer.stop();
    await expectEmpty(queue);
  });
});

describe('a worker on RabbitMQ', () => {
  test('ends with the cure when a connection without recovery closes', async () => {
    const { worker, invocation, seen } = await workerWithApi();
    const connection = await connect();
    const { done } = await consume(worker, connection, { queue: await queueWith(invocation) });
    await until(() => seen.result.length === 1);
    await Promise.all([expect(done).rejects.toThrow(/recovery: true/), connection.close()]);
  });

  test("loses nothing when it is killed, and its successor outlasts the broker's restart", {
    timeout: 240_000,
  }, async () => {
    let isUp = false;
    const { origin, invocation, seen } = await workerWithApi(undefined, {
      result: () => (isUp ? 202 : new Promise(() => undefined)),
    });
    const QUEUE = await queueWith(invocation);
    await broker.saveQueues();
    const env = {
      ...{ QUEUE, STAGEWIRE_API_URL: origin, STAGEWIRE_TOKEN: 'the-token' },
      ...{ AMQP_URL: `amqp://127.0.0.1:${broker.port}`, AMQP_USERNAME: 'owner', AMQP_PASSWORD: PASSWORD },
    };
    const startExample = () => startWorker(['--conditions=stagewire-source', 'examples/workers/rabbitmq.ts'], { env });
    const first = await startExample();
    await until(() => seen.result.length === 1);
    await first.stop('SIGKILL');
    isUp = true;
    const second = await startExample();
    await until(() => seen.result.length === 2);

    await broker.kill();
    await broker.start();
    await publish(QUEUE, invocationFor(origin));
    await until(() => seen.result.length === 3);
    expect((await second.stop()).code).toBe(0);
    await expectEmpty(QUEUE);
  });
});
