import { randomUUID } from 'node:crypto';
import { connect, createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { listen } from '../../lib/local/http.ts';
import { delivery, destinationContract, senderFor, unavailable } from '../destinations/contract.ts';
import { PASSWORD, startBroker } from '../support/broker.ts';
import { makeCertificates } from '../support/certificates.ts';
import { manual, selfService, startStack } from '../support/stack.ts';

const MAX_MESSAGE_BYTES = 8 * 1_048_576;
const DELIVERED = { outcome: 'delivered' };

describe('a RabbitMQ destination', () => {
  let certificates;
  let broker;
  beforeAll(async () => {
    certificates = await makeCertificates();
    broker = await startBroker(certificates, { max_message_size: MAX_MESSAGE_BYTES });
  });
  afterAll(() => broker?.stop());

  const declare = (queue, options?) => broker.asOwner((channel) => channel.assertQueue(queue, options));
  const drain = (queue) =>
    broker.asOwner(async (channel) => {
      const messages = [];
      for (;;) {
        const message = await channel.get(queue, { noAck: true });
        if (!message) return messages;
        messages.push(message);
      }
    });

  /** A new queue, reached over TLS by the account that may only publish. */
  async function open(queueOptions?) {
    const queue = randomUUID();
    await declare(queue, queueOptions);
    const at = (port, host = '127.0.0.1') => ({
      ...{ provider: 'rabbitmq', host: `${host}:${port}`, vhost: '/', tls: true, queue, declareQueue: false },
      ...{ username: 'forwarder', passwordFromEnv: 'PASSWORD', caFromEnv: 'CA' },
    });
    const secrets = { PASSWORD, CA: certificates.ca };
    const destination = at(broker.tlsPort);
    const received = async () =>
      (await drain(queue)).map(({ content, properties }) => ({
        executionId: properties.messageId,
        traceparent: properties.headers.traceparent,
        body: content,
      }));
    const sender = (changes = {}) => senderFor({ ...destination, ...changes }, secrets);
    return { queue, at, port: broker.tlsPort, secrets, destination, received, sender };
  }

  destinationContract(open);

  test('an exchange routes by its key, and says so when nothing is bound or it is missing', async () => {
    const { queue, sender } = await open();
    const routed = sender({ queue: undefined, exchange: queue, routingKey: 'yard.gate' });
    expect(await routed.deliver(delivery())).toMatchObject(unavailable(/the exchange does not exist/));
    await broker.asOwner((channel) => channel.assertExchange(queue, 'topic'));
    expect(await routed.deliver(delivery())).toMatchObject(
      unavailable(/no queue bound for the routing key "yard.gate"/),
    );
    await broker.asOwner((channel) => channel.bindQueue(queue, queue, 'yard.*'));
    expect(await routed.deliver(delivery())).toEqual(DELIVERED);
    expect(await drain(queue)).toMatchObject([{ properties: { deliveryMode: 2, contentType: 'application/json' } }]);
  });

  test('declareQueue makes the queue and its dead-letter queue, again after a deletion', async () => {
    const { sender } = await open();
    const queue = randomUUID();
    const declaring = sender({ username: 'owner', queue, deadLetterQueue: `${queue}.dead`, declareQueue: true });
    expect(await declaring.deliver(delivery())).toEqual(DELIVERED);
    await broker.asOwner(async (channel) => {
      await channel.checkQueue(`${queue}.dead`);
      // A declaration with other arguments would be refused.
      await channel.assertQueue(queue, { arguments: { 'x-queue-type': 'quorum' } });
      await channel.deleteQueue(queue);
    });
    expect(await declaring.deliver(delivery())).toMatchObject(unavailable(/the next attempt declares it/));
    expect(await declaring.deliver(delivery())).toEqual(DELIVERED);
  });

  test("declareQueue leaves the customer's own queue as it is, and needs the permission", async () => {
    const { queue, sender } = await open({ maxLength: 10 });
    const declaring = { declareQueue: true, deadLetterQueue: `${queue}.dead` };
    expect(await sender({ ...declaring, username: 'owner' }).deliver(delivery())).toEqual(DELIVERED);
    expect(await sender(declaring).deliver(delivery())).toMatchObject(unavailable(/lacks a permission.*configure/));
  });

  test('a client certificate can stand in for the password', async () => {
    const { destination, secrets } = await open();
    const login = {
      username: undefined,
      passwordFromEnv: undefined,
      clientCertFromEnv: 'CERT',
      clientKeyFromEnv: 'KEY',
    };
    const { cert, key } = certificates.client;
    const sender = senderFor({ ...destination, ...login }, { ...secrets, CERT: cert, KEY: key });
    expect(await sender.deliver(delivery())).toEqual(DELIVERED);
  });

  test('a wrong vhost, a wrong tls setting and a full queue each have their own cause', async () => {
    const { sender } = await open({ maxLength: 0, overflow: 'reject-publish' });
    expect(await sender({ vhost: 'other' }).deliver(delivery())).toMatchObject(unavailable(/refused the vhost/));
    const plain = sender({ host: `127.0.0.1:${broker.port}` });
    expect(await plain.deliver(delivery())).toMatchObject(unavailable(/does not speak TLS|closed the connection/));
    expect(await sender({ tls: false }).deliver(delivery())).toMatchObject(unavailable(/the tls setting/));
    expect(await sender().deliver(delivery())).toMatchObject(unavailable(/the queue may be full/));
  });

  test("a message over the broker's size limit fails at once, and its neighbours arrive once", async () => {
    const { sender, received } = await open();
    const kept = sender();
    const large = Buffer.alloc(MAX_MESSAGE_BYTES + 1, ' ');
    const sent = Array.from({ length: 200 }, (_, index) => ({
      ...delivery(),
      ...(index % 20 === 7 && { body: large }),
    }));
    const refused = { outcome: 'refused', error: expect.stringContaining("over the broker's size limit") };
    expect(await Promise.all(sent.map(kept.deliver))).toEqual(
      sent.map(({ body }) => (body === large ? refused : DELIVERED)),
    );
    const ids = (all) => all.map(({ executionId }) => executionId).sort();
    expect(ids(await received())).toEqual(ids(sent.filter(({ body }) => body !== large)));
  });

  test("a tenant's stored broker gets its test and its runs", async () => {
    const { queue, received } = await open();
    const definitions = { ask: manual({ operation: 'analyse' }) };
    const stack = await startStack({ workflows: { definitions }, forwarder: selfService({ analyse: {} }) });
    onTestFinished(stack.stop);
    const login = { username: 'forwarder', password: PASSWORD, ca: certificates.ca };
    const body = { provider: 'rabbitmq', host: `127.0.0.1:${broker.tlsPort}`, queue, ...login };
    const put = await stack.request('PUT', '/destinations/analyse', { body });
    expect([put.status, put.body.secrets]).toEqual([201, ['password', 'ca']]);
    expect((await stack.request('POST', '/destinations/analyse/test')).body).toMatchObject(DELIVERED);
    expect(await drain(queue)).toMatchObject([{ properties: { headers: { 'Stagewire-Test': 'true' } } }]);
    const { executionId } = await stack.stage(
      await stack.launch('ask'),
      'analyse',
      (stage) => stage.attempts.length > 0,
    );
    expect(await received()).toMatchObject([{ executionId }]);
    expect((await stack.request('POST', '/destinations/analyse/rotate-secret')).body.code).toBe('not_signed');
  });

  test('a deleted queue is not delivered to, though the broker confirms', async () => {
    const { queue, sender, received } = await open();
    const kept = sender();
    expect(await kept.deliver(delivery())).toEqual(DELIVERED);
    await broker.asOwner((channel) => channel.deleteQueue(queue));
    expect(await kept.deliver(delivery())).toMatchObject(unavailable(/does not exist; create it/));
    await declare(queue);
    expect(await kept.deliver(delivery())).toEqual(DELIVERED);
    expect(await received()).toHaveLength(1);
  });

  test('a wrong password is reported, and the right one takes effect', async () => {
    const { secrets, sender } = await open();
    const kept = sender();
    secrets.PASSWORD = 'wrong';
    expect(await kept.deliver(delivery())).toMatchObject(unavailable(/refused the login/));
    secrets.PASSWORD = PASSWORD;
    expect(await kept.deliver(delivery())).toEqual(DELIVERED);
  });

  test('a connection that died unnoticed is replaced within the same attempt', async () => {
    const { sender, received } = await open();
    const sockets = [];
    const proxy = createServer((socket) => {
      const upstream = connect(broker.tlsPort, '127.0.0.1').on('error', () => undefined);
      sockets.push(socket.on('error', () => undefined).on('close', () => upstream.destroy()));
      socket.pipe(upstream).pipe(socket);
    });
    const kept = sender({ host: new URL(await listen(proxy, 0)).host });
    onTestFinished(() => void proxy.close());
    expect(await kept.deliver(delivery())).toEqual(DELIVERED);
    // As a NAT gateway that has forgotten a connection answers its next packet.
    sockets[0].unpipe().once('data', () => sockets[0].resetAndDestroy());
    sockets[0].resume();
    expect(await kept.deliver(delivery())).toEqual(DELIVERED);
    expect([sockets.length, (await received()).length]).toEqual([2, 2]);
  });

  test('a frozen broker runs into the deadline, and delivery resumes', async () => {
    const kept = (await open()).sender({ timeoutMs: 1000 });
    await expect.poll(() => kept.deliver(delivery())).toEqual(DELIVERED);
    broker.signal('SIGSTOP');
    try {
      expect(await kept.deliver(delivery())).toMatchObject(unavailable(/timed out after 1s waiting for the broker's/));
      expect(await kept.deliver(delivery())).toMatchObject(unavailable(/timed out after 1s connecting/));
    } finally {
      broker.signal('SIGCONT');
    }
    await expect.poll(() => kept.deliver(delivery())).toEqual(DELIVERED);
  });

  test('a memory alarm is named, holds back further messages, and delivery resumes', async () => {
    const { sender, received } = await open();
    const kept = sender({ timeoutMs: 1000 });
    await broker.control('set_vm_memory_high_watermark', 'absolute', '1MB');
    const heldBack = delivery();
    try {
      await expect.poll(() => kept.deliver(delivery())).toMatchObject(unavailable(/under a memory alarm/));
      expect(await kept.deliver(heldBack)).toMatchObject(unavailable(/under a memory alarm/));
    } finally {
      await broker.control('set_vm_memory_high_watermark', '0.6');
    }
    await expect.poll(() => kept.deliver(delivery())).toEqual(DELIVERED);
    expect(await received()).not.toContainEqual(heldBack);
  });

  test('a confirmed message survives a crash of the broker, and delivery resumes', async () => {
    const { sender, received } = await open();
    const kept = sender();
    const [before, after] = [delivery(), delivery()];
    expect(await kept.deliver(before)).toEqual(DELIVERED);
    await broker.kill();
    expect(await kept.deliver(delivery())).toMatchObject(unavailable(/nothing listens/));
    await broker.start();
    expect(await kept.deliver(after)).toEqual(DELIVERED);
    expect(await received()).toEqual([before, after]);
  });

  test("Hub's variables alone take a run to the customer's queue and back", async () => {
    const { queue } = await open();
    const env = {
      FORWARDER_OPERATION: 'analyse',
      FORWARDER_RABBITMQ_HOST: `127.0.0.1:${broker.tlsPort}`,
      FORWARDER_RABBITMQ_USERNAME: 'forwarder',
      FORWARDER_RABBITMQ_PASSWORD: PASSWORD,
      FORWARDER_RABBITMQ_QUEUE: queue,
      FORWARDER_RABBITMQ_CA: certificates.ca,
    };
    const stack = await startStack({ workflows: { definitions: { ask: manual({ operation: 'analyse' }) } } }, { env });
    onTestFinished(stack.stop);
    const runId = await stack.launch('ask');
    const { executionId, attempts } = await stack.stage(runId, 'analyse', (stage) => stage.attempts.length > 0);
    expect(attempts).toMatchObject([DELIVERED]);
    const [{ content, properties }] = await drain(queue);
    expect(properties.messageId).toBe(executionId);
    expect(JSON.parse(content)).toMatchObject({ runId, data: { inputs: { classify: {} }, results: {} } });
    expect((await stack.callback(runId, 'analyse', { result: {} })).status).toBe(202);
    expect((await stack.ended(runId)).state).toBe('completed');
  });
});
