import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { messagesIn } from '../support/sent.ts';
import { manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

// The calls and the lines that a run can do without. Nothing sweeps here unless a test does.

let stack;
let receiver;

beforeAll(async () => {
  receiver = await startReceiver();
  const forwarder = webhooks(receiver.url, { ask: {}, other: {} });
  forwarder.integrations.inside = { provider: 'pull', destinations: { pulled: {} } };
  forwarder.bindings.push({ operation: 'pulled', integration: 'inside', destination: 'pulled' });
  const definitions = {
    ask: manual({ operation: 'ask' }),
    pulled: manual({ operation: 'pulled' }),
    wide: manual({ operation: 'ask' }, { operation: 'other' }),
  };
  stack = await startStack(
    { workflows: { definitions }, forwarder },
    { pace: { minuteMs: 3_600_000, repairAfterMs: 2000 } },
  );
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const stored = (runId) => stack.stores.runs.get({ runId, tenant: TENANT });
const sentTo = (queue, runId) =>
  stack.calls
    .filter(({ input }) => input.QueueUrl?.includes(queue))
    .flatMap(messagesIn)
    .filter(({ MessageBody }) => MessageBody.includes(runId));

async function delivered(workflow) {
  const runId = await stack.launch(workflow);
  await until(async () => (await stored(runId)).attempts.every(Boolean));
  return runId;
}

test('a run that goes well logs one line', async () => {
  const runId = await delivered('ask');
  await stack.callback(runId, 'ask', { result: {} });
  const lines = () => stack.logs.filter((line) => line.includes(runId)).map((line) => JSON.parse(line).message);
  await expect.poll(lines).toEqual(['run ended']);
});

test('a pulled stage takes no message', async () => {
  const runId = await stack.launch('pulled');
  const claim = () => stack.request('POST', '/workflows/invocations/claim', { body: { operation: 'pulled' } });
  await until(async () => (await claim()).body.claims[0]);
  expect(sentTo('pulled', runId)).toEqual([]);
});

test('the repair of a stage that was delivered sends nothing', async () => {
  const runId = await delivered('ask');
  const sweeper = stack.live.deployment.functions.find(({ name }) => name === 'sweeper');
  await until(async () => {
    await stack.live.functions.invoke(sweeper.id, {});
    return (await stored(runId)).stages[0].dispatch.sent;
  });
  expect(sentTo('ask', runId)).toHaveLength(1);
});

test('a delivery says that there is no lease, and a heartbeat that names it spares the repair', async () => {
  const runId = await delivered('ask');
  const { headers } = await receiver.first(runId);
  const body = { dispatchId: headers['stagewire-dispatch-id'] };
  await stack.request('POST', `/workflows/runs/${runId}/stages/ask/heartbeat`, { body });
  const { dueAt, startedAt } = await stored(runId);
  expect([headers['stagewire-heartbeat-timeout'], dueAt - startedAt]).toEqual(['0', 12 * 3_600_000]);
});

test('failures that come before the engine has listed the first wake it once', async () => {
  const runId = await delivered('wide');
  const gate = Promise.withResolvers();
  onTestFinished(stack.intercept((call) => (stack.functionOf(call) === 'engine' ? gate.promise : undefined)));
  stack.calls.length = 0;
  for (const operation of ['ask', 'other'])
    await stack.request('POST', `/workflows/runs/${runId}/stages/${operation}/failure`, { body: { reason: 'no' } });
  gate.resolve();
  await until(async () => !(await stored(runId)).events);
  expect([(await stored(runId)).state, sentTo('runs', runId).length]).toEqual(['failed', 1]);
});
