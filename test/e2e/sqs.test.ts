import { CreateQueueCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { FROM_SOURCE } from '../support/example-workers.ts';
import { manual, selfService, startStack } from '../support/stack.ts';
import { startWorker } from '../support/workers.ts';

const urlOf = (name) => `https://sqs.us-east-1.amazonaws.com/111122223333/${name}`;
const roleOf = (name) => `arn:aws:iam::111122223333:role/${name}`;
let stack;

beforeAll(async () => {
  const destinations = {
    direct: { queueUrl: urlOf('direct') },
    role: { queueUrl: urlOf('role'), roleArn: roleOf('file') },
  };
  const inFile = Object.keys(destinations).map((name) => ({ operation: name, integration: 'aws', destination: name }));
  stack = await startStack({
    workflows: {
      definitions: Object.fromEntries(
        ['analyse', 'direct', 'role'].map((operation) => [operation, manual({ operation })]),
      ),
    },
    forwarder: {
      integrations: { aws: { provider: 'sqs', destinations } },
      bindings: [...selfService({ analyse: {} }).bindings, ...inFile],
    },
  });
});
afterAll(() => stack?.stop());

const createQueue = async (QueueName) => (await stack.sqs.send(new CreateQueueCommand({ QueueName }))).QueueUrl;
const put = (own, body) =>
  stack.request('PUT', '/destinations/analyse', { ...own, body: { provider: 'sqs', ...body } });
const sendTest = async (own) => (await stack.request('POST', '/destinations/analyse/test', own)).body;

test("the example finishes a run from a tenant's queue, which another tenant cannot use", async () => {
  const [own, rival] = await Promise.all([stack.newTenant(), stack.newTenant(), createQueue('acme')]);
  const keys = { queueUrl: urlOf('acme'), roleArn: roleOf('acme') };
  const { trust } = (await stack.request('GET', '/destinations', own)).body;
  stack.local.cloud.roles.trust(keys.roleArn, trust.trustPolicy);
  const { body: shown } = await put(own, keys);
  expect(shown).toMatchObject({ ...keys, ...trust });

  // Not even with the owner's external id in its body.
  expect((await put(rival, shown)).body.externalId).not.toBe(trust.externalId);
  expect(await sendTest(rival)).toMatchObject({ outcome: 'failed', error: expect.stringMatching(/cannot be assumed/) });

  const env = { STAGEWIRE_API_URL: stack.apiUrl, STAGEWIRE_TOKEN: own.token, AWS_ENDPOINT_URL: stack.aws.endpoint };
  const worker = await startWorker([FROM_SOURCE, 'examples/workers/sqs.ts'], {
    env: { ...env, QUEUE_URL: keys.queueUrl },
  });
  const { results } = await stack.ended(await stack.launch('analyse', {}, own), own);
  expect(results.analyse).toEqual({ decision: 'review' });
  expect((await worker.stop()).code).toBe(0);
});

test("a tenant cannot reach the deployment's queue, under either account", async () => {
  const own = await stack.newTenant();
  const queueUrl = urlOf(stack.outputs.WorkflowsQueueUrl.split('/').at(-1));
  const roleArn = roleOf('curious');
  expect((await put(own, { queueUrl: queueUrl.replace('111122223333', '000000000000'), roleArn })).status).toBe(400);
  await put(own, { queueUrl, roleArn });
  expect(await sendTest(own)).toMatchObject({ outcome: 'failed', error: expect.stringMatching(/denied/) });
});

test.each(['direct', 'role'])("the file's destination %s gets its invocation", async (name) => {
  const queue = await createQueue(name);
  const runId = await stack.launch(name);
  const { Body, MessageAttributes } = await stack.take(queue);
  expect(JSON.parse(Body).runId).toBe(runId);
  expect(MessageAttributes['Stagewire-Recorded-At'].StringValue).toBe('1790258400');
});
