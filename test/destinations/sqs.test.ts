import { randomUUID } from 'node:crypto';
import { CreateQueueCommand, DeleteMessageCommand, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { externalIdOf, trustOf } from '../../lib/destinations/core/trust.ts';
import { systemNetwork } from '../../lib/destinations/net/network.ts';
import { createSender } from '../../lib/destinations/sender.ts';
import { parseDefinition } from '../../lib/destinations/settings/definition.ts';
import { startCloud } from '../../lib/local/cloud.ts';
import { localAws } from '../../lib/local/identity.ts';
import { folderWith } from '../support/files.ts';
import { delivery, destinationContract, HOME, unavailable } from './contract.ts';

// The queues are fauxqs's. The trust policies are judged by lib/local/roles.ts.

const OWNER = { organisationId: 'acme', projectId: 'yard' };
const folder = folderWith({});
let cloud;
let sqs;

beforeAll(async () => {
  cloud = await startCloud(folder.path, { inMemory: true });
  sqs = new SQSClient({ ...localAws(cloud.endpoint.url), useQueueUrlAsEndpoint: false });
});
afterEach(() => void vi.unstubAllEnvs());
afterAll(() => cloud.stop().finally(folder.remove));

async function open(suffix = '', Attributes = {}) {
  vi.stubEnv('AWS_ENDPOINT_URL', cloud.endpoint.url);
  const QueueName = randomUUID() + suffix;
  await sqs.send(new CreateQueueCommand({ QueueName, Attributes }));
  const QueueUrl = `https://sqs.us-east-1.amazonaws.com/111122223333/${QueueName}`;
  const destination = { provider: 'sqs', queueUrl: QueueUrl, roleArn: `arn:aws:iam::111122223333:role/${QueueName}` };
  function at(port, host = '127.0.0.1') {
    vi.stubEnv('AWS_ENDPOINT_URL', `http://${host}:${port}`);
    return destination;
  }
  async function received() {
    const { Messages: [message] = [] } = await sqs.send(
      new ReceiveMessageCommand({ QueueUrl, MessageAttributeNames: ['All'] }),
    );
    if (!message) return [];
    await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle: message.ReceiptHandle }));
    const { 'Idempotency-Key': id, traceparent } = message.MessageAttributes;
    const body = Buffer.from(message.Body);
    return [{ executionId: id.StringValue, traceparent: traceparent.StringValue, body }, ...(await received())];
  }
  function sender(more = {}, owner = OWNER) {
    const tools = { secret: async () => undefined, network: systemNetwork(true), home: HOME };
    const made = createSender({ timeoutMs: 20_000, ...destination, ...more } as never, tools, owner);
    onTestFinished(() => made.close());
    return made;
  }
  return { destination, at, port: new URL(cloud.endpoint.url).port, received, sender };
}

function recordCalls() {
  const calls = [];
  onTestFinished(cloud.endpoint.intercept((call) => void calls.push(call)));
  return calls;
}

const refused = (cause) => ({ outcome: 'refused', error: expect.stringMatching(cause) });

destinationContract(open, { largest: 1_048_000, namesItsHost: false });

test("a role with the shown policy serves its tenant, and no other tenant's", async () => {
  const { destination, sender, received } = await open();
  cloud.roles.trust(destination.roleArn, trustOf(HOME, OWNER).trustPolicy);
  for (const other of [{ organisationId: 'rival' }, { projectId: 'dock' }, { projectId: '*' }]) {
    const receipt = await sender({}, { ...OWNER, ...other }).deliver(delivery());
    expect(receipt).toMatchObject(unavailable(/cannot be assumed/));
  }
  expect(await received()).toEqual([]);
  expect(await sender().deliver(delivery())).toEqual({ outcome: 'delivered' });
});

test('a role that takes no external id gets nothing, until its policy is mended', async () => {
  const { destination, sender, received } = await open();
  const { trustPolicy } = trustOf(HOME, OWNER) as { trustPolicy: { Statement: object[] } };
  cloud.roles.trust(destination.roleArn, { Statement: [{ ...trustPolicy.Statement[0], Condition: undefined }] });
  const { deliver } = sender();
  expect(await deliver(delivery())).toMatchObject(refused(/without an external id/));
  expect(await received()).toEqual([]);
  cloud.roles.trust(destination.roleArn, trustPolicy);
  expect(await deliver(delivery())).toEqual({ outcome: 'delivered' });
});

test('a role that takes any external id is refused, and so is one that cannot be checked', async () => {
  const { sender, received } = await open();
  const own = externalIdOf(HOME, OWNER);
  const asWildcard = cloud.endpoint.intercept(({ input }) => {
    if (input.ExternalId) input.ExternalId = own;
  });
  expect(await sender().deliver(delivery()).finally(asWildcard)).toMatchObject(refused(/with any external id/));
  const refuse = { name: 'Throttling', message: 'Rate exceeded' };
  const throttled = cloud.endpoint.intercept(({ input }) => (input.ExternalId === own ? undefined : { refuse }));
  expect(await sender().deliver(delivery()).finally(throttled)).toMatchObject(unavailable(/throttling/));
  expect(await received()).toEqual([]);
});

test('one session serves many deliveries, may only send to the queue, and is renewed', async () => {
  const { destination, sender } = await open();
  const calls = recordCalls();
  const assumed = () => calls.filter(({ input }) => input.ExternalId === externalIdOf(HOME, OWNER));
  const { deliver } = sender();
  await Promise.all([delivery(), delivery()].map(deliver));
  expect(assumed().map(({ input }) => JSON.parse(input.Policy).Statement[0])).toEqual([
    {
      ...{ Effect: 'Allow', Action: 'sqs:SendMessage' },
      Resource: `arn:aws:sqs:us-east-1:111122223333:${destination.queueUrl.split('/').at(-1)}`,
    },
  ]);
  vi.setSystemTime(Date.now() + 600_000);
  await deliver(delivery()).finally(vi.useRealTimers);
  expect(assumed()).toHaveLength(2);
});

test('the external id never changes, and differs between deployments', () => {
  expect(externalIdOf(HOME, OWNER)).toBe('stagewire-e2f17bc92040f681f29a455673e424d03f9fcad8');
  const others = [{ name: 'staging' }, { region: 'eu-west-1' }, {}].map((more) => externalIdOf({ ...HOME, ...more }));
  expect(new Set([externalIdOf(HOME, OWNER), ...others]).size).toBe(4);
});

test.each([
  [{ roleArn: undefined }, /roleArn is missing/],
  [{ roleArn: `arn:aws:iam::${HOME.account}:role/x` }, /roleArn is in the deployment's own/],
  [{ queueUrl: `https://sqs.us-east-1.amazonaws.com/${HOME.account}/x` }, /queueUrl is in the deployment's own/],
])("a tenant's %j is refused when it is set, and again before any call", async (more, cause) => {
  const { destination, sender } = await open();
  const given = JSON.parse(JSON.stringify({ ...destination, ...more }));
  expect(() => parseDefinition(given, { operation: 'a', allowLoopback: true, home: HOME })).toThrow(cause);
  const calls = recordCalls();
  expect(await sender(more).deliver(delivery())).toMatchObject(refused(cause));
  expect(calls).toEqual([]);
});

test.each([
  'arn:aws:sqs:us-east-1:111122223333:in',
  'https://sqs.eu-west-1.amazonaws.com.hooks.test/111122223333/in',
  'https://sqs.eu-west-1.amazonaws.com/111122223333/../000000000000/in',
])('%s is no queue URL', (queueUrl) => {
  const context = { operation: 'a', allowLoopback: true, home: HOME };
  expect(() => parseDefinition({ provider: 'sqs', queueUrl }, context)).toThrow(/queueUrl must be a queue's URL/);
});

test('a FIFO queue drops a repeated attempt, and keeps a new dispatch', async () => {
  const { sender, received } = await open('.fifo', { FifoQueue: 'true' });
  const [{ deliver }, sent] = [sender(), delivery()];
  for (const id of ['a', 'a', 'b']) await deliver({ ...sent, headers: { 'Stagewire-Dispatch-Id': id } });
  expect(await received()).toEqual([sent, sent]);
});

test('what is too large is refused for good, a missing queue is named, and any text arrives', async () => {
  const { sender, received, destination } = await open('', { MaximumMessageSize: '1024' });
  const send = (text, more?) => sender(more).deliver(delivery(JSON.stringify(text)));
  expect(await send('x'.repeat(1_048_500))).toEqual(refused(/over SQS's limit of 1,048,576 bytes; narrow/));
  expect(await send('x'.repeat(2000))).toEqual(refused(/MaximumMessageSize/));
  expect(await send('', { queueUrl: `${destination.queueUrl}x` })).toMatchObject(unavailable(/does not exist/));
  await send('\uffff😀');
  expect((await received()).map(({ body }) => JSON.parse(body))).toEqual(['\uffff😀']);
});
