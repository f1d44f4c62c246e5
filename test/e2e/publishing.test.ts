import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { HTTP } from 'cloudevents';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { watchEvents } from '../../lib/local/events.ts';
import { cli } from '../support/cli.ts';
import { TENANT } from '../support/client.ts';
import { ROOT } from '../support/files.ts';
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
    destinations: { hook: { url: sink.url, timeout: '2m', signingSecretFromEnv: 'OPS_SECRET' } },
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

test('a sink that hangs does not delay the bus, even with more requests open than its queue has invocations', async () => {
  const answer = Promise.withResolvers();
  statuses.sink = answer.promise;
  onTestFinished(() => answer.resolve(202));
  const runIds = [];
  // One at a time, so that each request hangs in an invocation of its own while there is one. The queue has twenty.
  while (runIds.length < 22) {
    const runId = await stack.launch('empty');
    await until(() => stack.calls.some(({ operation, body }) => operation === 'PutEvents' && body.includes(runId)));
    await eventsOf(runId, ENDED);
    runIds.push(runId);
  }
  // None has been given up and sent again.
  expect(runIds.flatMap((runId) => requestsFor(runId, ENDED))).toHaveLength(22);
  statuses.sink = 202;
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
    const { runId } = await callsForFailure();
    await eventsOf(runId, FAILED);
    const published = stack.calls.filter(
      ({ input, body }) => input.QueueUrl?.includes('events') && body.includes(runId),
    );
    const types = published
      .filter(({ operation }) => operation.startsWith('Send'))
      .flatMap(({ body }) => String(body).match(/stagewire\.(run|stage)\.\w+/g));
    expect([...new Set(types)]).toEqual([FAILED]);
  });

  test('without events, nothing is sent but the wake that lists the failure', async () => {
    await stack.deploy(configWith(undefined));
    expect((await callsForFailure()).calls.filter((call) => call.includes('Send'))).toEqual(['callback SendMessage']);
  });
});
