import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { EventBridgeClient, PutRuleCommand, PutTargetsCommand } from '@aws-sdk/client-eventbridge';
import { CreateQueueCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { CloudEvent, HTTP } from 'cloudevents';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { watchEvents } from '../../lib/local/events.ts';
import { localAws } from '../../lib/local/identity.ts';
import { createSqsClient } from '../../lib/platform/queues.ts';
import { cli } from '../support/cli.ts';
import { TENANT } from '../support/client.ts';
import { ROOT } from '../support/files.ts';
import { findProgram, freePorts } from '../support/programs.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, selfService, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

const SECRET = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;
const [ENDED, FAILED] = ['stagewire.run.ended', 'stagewire.stage.failed'];
const fitsSchema = new Ajv2020({ validateFormats: false }).compile(
  JSON.parse(readFileSync(join(ROOT, 'schemas/event.json'), 'utf8')),
);

let stack;
let worker;
let sink;
const statuses = { sink: 202, own: 202 };

function configWith(events) {
  const forwarder = webhooks(worker.url, { ask: {}, tell: { completionMode: 'delivered' } });
  forwarder.integrations.ops = {
    provider: 'webhook',
    destinations: { hook: { url: sink.url, signingSecretFromEnv: 'OPS_SECRET' } },
  };
  forwarder.bindings.push(...selfService({ own: { completionMode: 'delivered', retryDelays: [0] } }).bindings);
  const definitions = {
    ask: manual({ operation: 'ask' }),
    routed: manual(
      { operation: 'ask' },
      after('tell', { condition: { path: 'results.ask.seen', op: 'eq', value: 'car' } }),
    ),
    silent: manual({ operation: 'ask', timeout: '1s' }, after('tell', { operation: 'ask', outcome: 'failed' })),
    own: manual({ operation: 'own' }),
    empty: manual(),
  };
  return { workflows: { definitions }, forwarder, events };
}
const TO_HOOK = { integration: 'ops', destination: 'hook', maxRetries: 2, retryDelays: [0] };

beforeAll(async () => {
  worker = await startReceiver(({ invocation }) => statuses[invocation.stage.operation]);
  sink = await startReceiver(() => statuses.sink);
  stack = await startStack(configWith({ ...TO_HOOK, bus: 'default' }), { env: { OPS_SECRET: SECRET } });
});
afterAll(() => Promise.all([stack?.stop(), worker?.stop(), sink?.stop()]));

const stagewire = (...args) => cli([...args, '--data-dir', stack.folder.file('data')]);
const requestsFor = (subject, type) =>
  sink.requests.filter(({ invocation: event }) => event.subject === subject && event.type === type);
const fail = (runId, reason) =>
  stack.request('POST', `/workflows/runs/${runId}/stages/ask/failure`, { body: { reason } });
const settled = (runId) =>
  until(async () => {
    const { endedAt, dueAt } = await stack.stores.runs.get({ runId, tenant: TENANT });
    return endedAt && !dueAt;
  });

/** The events of a type about a subject, once `count` have come. */
async function eventsOf(subject, type, count = 1) {
  await until(() => requestsFor(subject, type).length >= count);
  const events = requestsFor(subject, type).map(({ invocation }) => invocation);
  for (const event of events) expect(fitsSchema(event), JSON.stringify(fitsSchema.errors)).toBe(true);
  return events;
}

test('the end of a run is a signed CloudEvent, without inputs or results', async () => {
  const watched = [];
  onTestFinished(watchEvents(stack.local.cloud.endpoint, (event) => watched.push(event)));
  const runId = await stack.launch('routed', { key: 'a b/門.mp4', sourceRef: 'case-1' });
  await stack.callback(runId, 'ask', { result: { seen: 'a secret' } });
  const [event] = await eventsOf(runId, ENDED);
  const { workflow, device, traceId, endedAt } = await stack.run(runId);
  expect(event).toMatchObject({ source: 'stagewire', time: endedAt });
  expect(event.data).toEqual({
    ...{ runId, tenant: TENANT, workflow, key: 'a b/門.mp4', device, sourceRef: 'case-1', traceId },
    ...{
      state: 'completed',
      stages: [
        { operation: 'ask', state: 'resolved' },
        { operation: 'tell', state: 'skipped' },
      ],
    },
  });
  const [{ headers, text }] = requestsFor(runId, ENDED);
  expect(new Webhook(SECRET).verify(text, headers)).toEqual(event);
  const read = HTTP.toEvent({ headers, body: text });
  expect([read.validate(), read.id, read.data]).toEqual([true, headers['webhook-id'], event.data]);
  expect(watched).toEqual([event]);
});

test('a run in which nothing fires, and one that the command line cancels, end with an event too', async () => {
  const [empty, open] = [await stack.launch('empty'), await stack.launch('ask')];
  await stagewire('runs', 'cancel', open);
  expect(await eventsOf(empty, ENDED)).toMatchObject([{ data: { state: 'noResult', stages: [] } }]);
  expect(await eventsOf(open, ENDED)).toMatchObject([{ data: { state: 'cancelled' } }]);
});

test('a timeout is told also when another stage takes it up', async () => {
  const runId = await stack.launch('silent');
  expect(await eventsOf(runId, FAILED)).toMatchObject([
    { data: { operation: 'ask', state: 'timedOut', reason: 'no result within 1s' } },
  ]);
  expect(await eventsOf(runId, ENDED)).toMatchObject([{ data: { state: 'completed' } }]);
});

test('a run that is retried before its events have gone keeps them, and ends again under a new id', async () => {
  const runId = await stack.launch('ask');
  await worker.first(runId);
  const gate = Promise.withResolvers();
  const remove = stack.intercept(async (call) => void (stack.functionOf(call) === 'engine' && (await gate.promise)));
  await fail(runId, 'no model');
  await stack.request('POST', `/workflows/runs/${runId}/stages/ask/retry`);
  await stack.callback(runId, 'ask', { result: {} });
  remove();
  gate.resolve();
  const endings = await eventsOf(runId, ENDED, 2);
  expect(endings.map(({ data }) => data.state).sort()).toEqual(['completed', 'failed']);
  expect(new Set(endings.map(({ id }) => id)).size).toBe(2);
  expect(await eventsOf(runId, FAILED)).toMatchObject([{ data: { state: 'failed', reason: 'no model' } }]);
});

test('a destination that goes down and comes back is told', async () => {
  const own = await stack.newTenant();
  await stack.request('PUT', '/destinations/own', { ...own, body: { provider: 'webhook', url: worker.url } });
  statuses.own = 503;
  const runIds = await Promise.all([1, 2, 3].map(() => stack.launch('own', {}, own)));
  const data = { tenant: own.tenant, operation: 'own', lastError: expect.stringContaining('503') };
  expect(await eventsOf('own', 'stagewire.destination.down')).toMatchObject([{ data }]);
  statuses.own = 202;
  expect(await eventsOf('own', 'stagewire.destination.up')).toMatchObject([{ data }]);
  for (const runId of runIds) await eventsOf(runId, ENDED);
});

test('what a sink never takes is a dead letter and is redriven, while the run and the bus go on', async () => {
  statuses.sink = 503;
  const runId = await stack.launch('empty');
  await settled(runId);
  const [{ id }] = await eventsOf(runId, ENDED, 3);
  const listed = await until(async () => JSON.parse((await stagewire('dlq', 'list', '--json')).stdout).queues[0]);
  expect(listed).toMatchObject({ queue: 'events', messages: [{ reason: expect.stringMatching(`${id}: .* 503`) }] });
  expect(requestsFor(runId, ENDED)).toHaveLength(3);
  expect(stack.calls.filter(({ operation, body }) => operation === 'PutEvents' && body.includes(id))).toHaveLength(1);

  statuses.sink = 202;
  await stagewire('dlq', 'redrive', '--queue', 'events');
  expect(new Set((await eventsOf(runId, ENDED, 4)).map((event) => event.id))).toEqual(new Set([id]));
});

const programs = findProgram('moto_server', 'install it with `pip install "moto[server]"`, or from conda-forge');

test.skipIf(!programs)("a rule on moto's EventBridge receives them", async () => {
  const [port] = await freePorts(1);
  const moto = spawn(join(programs, 'moto_server'), ['--host', '127.0.0.1', '--port', String(port)], {
    stdio: 'ignore',
  });
  onTestFinished(() => void moto.kill());
  const aws = localAws(`http://127.0.0.1:${port}`);
  await until(() => fetch(`${aws.endpoint}/moto-api/`).catch(() => false));
  const [bridge, sqs] = [new EventBridgeClient(aws), createSqsClient(aws)];
  const { QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName: 'failures' }));
  const pattern = { source: ['stagewire'], 'detail-type': [ENDED], detail: { data: { state: ['failed'] } } };
  await bridge.send(new PutRuleCommand({ Name: 'failures', EventPattern: JSON.stringify(pattern) }));
  const Targets = [{ Id: 'queue', Arn: 'arn:aws:sqs:us-east-1:123456789012:failures' }];
  await bridge.send(new PutTargetsCommand({ Rule: 'failures', Targets }));
  // The forwarder's own request goes on to moto, byte for byte.
  const headers = {
    'x-amz-target': 'AWSEvents.PutEvents',
    'content-type': 'application/x-amz-json-1.1',
    authorization: 'AWS4-HMAC-SHA256 Credential=local/20260101/us-east-1/events/aws4_request',
  };
  onTestFinished(
    stack.intercept(async ({ operation, body }) => {
      if (operation === 'PutEvents') await fetch(aws.endpoint, { method: 'POST', headers, body });
    }),
  );

  const runId = await stack.launch('ask');
  await fail(runId, 'no model');
  const { Body } = await until(async () => (await sqs.send(new ReceiveMessageCommand({ QueueUrl }))).Messages?.[0]);
  const { detail } = JSON.parse(Body);
  expect([new CloudEvent(detail).validate(), detail]).toEqual([true, (await eventsOf(runId, ENDED))[0]]);
});

describe('after a change of configuration', () => {
  /** The calls for one failed run, once nothing of it is due. */
  async function callsForFailure() {
    const runId = await stack.launch('ask');
    await worker.first(runId);
    await stack.stage(runId, 'ask', ({ attempts }) => attempts.length > 0);
    const before = stack.calls.length;
    await fail(runId, 'no model');
    await settled(runId);
    const calls = stack.calls.slice(before).filter(({ body }) => body.includes(runId));
    return { runId, calls: calls.map((call) => `${stack.functionOf(call)} ${call.operation}`) };
  }

  test('only the chosen types are published', async () => {
    await stack.deploy(configWith({ ...TO_HOOK, types: [FAILED] }));
    const { runId, calls } = await callsForFailure();
    await eventsOf(runId, FAILED);
    expect(calls.filter((call) => call === 'engine SendMessage')).toHaveLength(1);
  });

  test('without events, the write that ends a run is its last call', async () => {
    await stack.deploy(configWith(undefined));
    expect((await callsForFailure()).calls).toEqual(['callback BatchGetItem', 'callback UpdateItem']);
  });
});
