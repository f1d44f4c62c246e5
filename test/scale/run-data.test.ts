import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { sharedKey } from '../../lib/media/shared-markers.ts';
import { createTable } from '../../lib/platform/table.ts';
import { cancelRun } from '../../lib/runs/manage.ts';
import { handOff, resultBody, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { REFUSAL } from '../support/refusal.ts';
import { after, manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

// What a run holds must never keep it from ending.

const names = (count) => Array.from({ length: count }, (_, n) => `s${n}`);
const stages = (count) => names(count).map((operation) => ({ operation }));
const flagged = (operation) => ({ condition: { path: `results.${operation}.ok`, op: 'eq', value: true } });
let stack;
let receiver;

beforeAll(async () => {
  receiver = await startReceiver();
  const matching = names(300).map((key) => [key, { triggers: [{ devices: [{ key: 'many' }] }], stages: [] }]);
  const definitions = {
    gather: manual(...stages(30), after('last', names(30).map(flagged), { needsMode: 'all' })),
    brief: manual(
      stages(1)[0],
      { operation: 's1', timeout: '4s' },
      after('last', [flagged('s0'), 's1'], { needsMode: 'all' }),
    ),
    wide: manual(...stages(70)),
    one: manual(...stages(1)),
    ...Object.fromEntries(matching),
  };
  const bindings = Object.fromEntries([...names(70), 'last'].map((operation) => [operation, { fields: {} }]));
  // A sweep that overtook an outcome's own wake would have the engine look at the run twice.
  const pace = { minuteMs: 3_600_000, repairAfterMs: 3_600_000 };
  stack = await startStack({ workflows: { definitions }, forwarder: webhooks(receiver.url, bindings) }, { pace });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const stored = (runId) => stack.stores.runs.get({ runId, tenant: TENANT });
const reads = (runId) =>
  stack.calls.filter(
    (call) => stack.functionOf(call) === 'engine' && call.operation === 'GetObject' && call.input.Key.includes(runId),
  );

function postLarge(runId, operation, ok, bytes) {
  const text = JSON.stringify(resultBody(operation, { result: { ok, operation, n: [] } }));
  return stack.request('POST', `/workflows/runs/${runId}`, {
    body: text.replace('[]', `[${'0.0,'.repeat(bytes / 4)}0]`),
  });
}

test('each large result is read once, however many outcomes follow it', async () => {
  const runId = await stack.launch('gather');
  for (const [index, operation] of names(30).entries()) {
    expect((await postLarge(runId, operation, true, 40_000)).status).toBe(202);
    await until(async () => (await stored(runId)).stages[index].routed);
  }
  expect((await stack.stage(runId, 'last', 'dispatched')).reason).toContain(
    'results.s0.ok eq true is true (found true)',
  );
  // One more is the workflow's definition.
  expect(reads(runId).length).toBeLessThanOrEqual(31);
  expect(reads(runId).length).toBeGreaterThanOrEqual(30);
});

test('a waiting stage says what its condition found, and a timeout or a cancellation reads nothing', async () => {
  const [timed, cancelled] = [await stack.launch('brief'), await stack.launch('gather')];
  for (const runId of [timed, cancelled]) {
    await postLarge(runId, 's0', false, 40_000);
    await stack.stage(runId, 'last', ({ reason }) => reason?.includes('(found false)'));
  }
  stack.calls.length = 0;
  await cancelRun(stack.stores, await stored(cancelled));
  const sweeper = stack.live.deployment.functions.find(({ name }) => name === 'sweeper');
  await until(async () => {
    await stack.live.functions.invoke(sweeper.id, {});
    return (await stored(timed)).endedAt;
  });
  for (const runId of [timed, cancelled]) {
    expect((await stack.ended(runId)).stages.at(-1).reason).toContain('results.s0.ok eq true is false (found false)');
    expect(reads(runId)).toEqual([]);
  }
});

test('a large hand-off that matches 300 workflows opens them a few at a time', async () => {
  const writing = { now: 0, most: 0 };
  const remove = stack.intercept(({ operation }) => {
    if (operation === 'PutObject') writing.most = Math.max(writing.most, ++writing.now);
  });
  stack.local.cloud.endpoint.observe(({ operation }) => operation === 'PutObject' && writing.now--);
  const body = handOff({ device: { deviceKey: 'many' }, inputs: { pad: 'x'.repeat(100_000) } });
  const response = await stack.request('POST', '/workflows/runs', { body }).finally(remove);
  expect([response.status, response.body.runs.length]).toEqual([202, 300]);
  expect(writing.most).toBeLessThanOrEqual(8);
});

test('reasons of control characters are counted as they are stored, so the run ends', async () => {
  const runId = await stack.launch('wide');
  const fail = (operation) =>
    stack.request('POST', `/workflows/runs/${runId}/stages/${operation}/failure`, {
      body: { reason: '\0'.repeat(1000) },
    });
  const answers = await pLimit(4).map(names(70), fail);
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([202]));
  expect([(await stack.ended(runId)).state, (await fail('s0')).status]).toEqual(['failed', 200]);
});

test('200 recordings send one marker at once, without an error', async () => {
  const keys = names(200).map((name) => `same/${name}.mp4`);
  const runIds = await pLimit(10).map(keys, (key) => stack.launch('one', { key }));
  const payload = { blocks: [{ type: 'marker', data: { name: 'crowd', startTimestamp: 1790258400 } }] };
  await pLimit(50).map(runIds, (runId) => stack.callback(runId, 's0', { payload }));
  for (const runId of runIds) await stack.ended(runId);
  expect(stack.logs.filter((line) => line.includes('message will be retried'))).toEqual([]);
  const { markers } = (await stack.request('GET', `/media?key=${keys[199]}`)).body;
  expect(markers).toMatchObject([{ name: 'crowd', mediaKeys: expect.arrayContaining([keys[199]]) }]);
  expect(stack.calls.filter(({ input }) => input.Item?.pk.S.startsWith('slots#')).length).toBeLessThanOrEqual(3 * 200);
  expect(markers[0].mediaKeys.length).toBeOneOf([50, 51]);
});

test('a marker that its writers left untrimmed is trimmed by those after them, a few slots at a time', async () => {
  const entry = { id: `marker#${'0'.repeat(64)}`, shared: true, value: { deviceId: '', name: 'x', startTimestamp: 1 } };
  let at = 0;
  const upsert = (key) =>
    stack.stores.media.upsert({ tenant: TENANT, key }, entry, ++at, { runId: 'r', operation: 's0' });
  const trims = [];
  const remove = stack.intercept(({ input }) => {
    if (!input.UpdateExpression?.includes('REMOVE #sentFor')) return undefined;
    trims.push(input.UpdateExpression.match(/#sentFor/g).length);
    return REFUSAL;
  });
  await pLimit(4).map(names(260), (key) => upsert(key).catch(() => undefined));
  remove();
  expect(Math.max(...trims)).toBe(3);
  for (const key of names(105)) await upsert(`later ${key}`);
  const marker = await createTable(stack.outputs.TableName, stack.aws).get(sharedKey(TENANT, entry.id));
  expect(Object.keys(marker).filter((name) => name.startsWith('sentFor'))).toHaveLength(50);
});
