import { afterAll, beforeAll, expect, test } from 'vitest';
import { organisationShare } from '../../lib/contract/identities.ts';
import { storedDestinationId } from '../../lib/destinations/store.ts';
import { tenantKey } from '../../lib/platform/layout.ts';
import { createTable, pagesOf } from '../../lib/platform/table.ts';
import { recordingKey } from '../../lib/runs/item.ts';
import { isIdle } from '../support/backlog.ts';
import { cli } from '../support/cli.ts';
import { handOff } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, selfService, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

const BLOCKS = [
  { type: 'marker', data: { name: 'person', startTimestamp: 1790258401, metadata: { note: 'x'.repeat(9000) } } },
  { type: 'media-patch', data: { mediaId: 'a'.repeat(24), star: true } },
];
let stack;
let receiver;
let table;

beforeAll(async () => {
  receiver = await startReceiver();
  stack = await startStack({
    workflows: { definitions: { ask: manual({ operation: 'ask' }) } },
    forwarder: selfService({ ask: {}, dropped: {} }),
  });
  table = createTable(stack.outputs.TableName, stack.aws);
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const purge = (...args) => cli(['tenants', 'purge', ...args, '--json', '--data-dir', stack.folder.file('data')]);

/** Every item and object, but for the note of a purge. */
async function inventory() {
  const items = (await Array.fromAsync(pagesOf(table, {}))).flat().map(({ pk, sk }) => `${pk} ${sk}`);
  const objects = await stack.stores.objects.list(stack.outputs.DocumentsBucket, '');
  return [...items, ...objects].filter((name) => !/^(purged|deployed)/.test(name)).sort();
}

/** A destination, a deleted one that left a row, an ended run with blocks, and an open run. */
async function customer(organisationId, projectId) {
  const who = await stack.newTenant({ organisationId, projectId });
  const body = { provider: 'webhook', url: receiver.url };
  for (const operation of ['ask', 'dropped'])
    await stack.request('PUT', `/destinations/${operation}`, { ...who, body });
  await stack.request('DELETE', '/destinations/dropped', who);
  await table.put({ pk: `dest#${storedDestinationId({ ...who, operation: 'dropped' })}`, sk: 'left over' });
  const [ended, open] = [await stack.launch('ask', {}, who), await stack.launch('ask', {}, who)];
  await until(async () => (await stack.run(open, who)).stages[0].attempts.length > 0);
  await stack.callback(ended, 'ask', { payload: { blocks: BLOCKS } }, who);
  await stack.ended(ended, who);
  // The pump clears up after the deleted one.
  await until(() => isIdle(stack, organisationShare(who.tenant)));
  return { ...who, open };
}

test("a purge deletes all of a project's or an organisation's data, and no one else's", async () => {
  await customer('leaving2', 'yard');
  const others = await inventory();
  await customer('leaving', 'yard2');
  const withNeighbour = await inventory();
  const yard = await customer('leaving', 'yard');
  // As release 0.1 left them: entries that name no tenant, behind a run, and behind a marker whose run has expired.
  const { key } = await stack.run(yard.open, yard);
  for (const recording of [key, 'old.mp4']) {
    await table.put({ pk: `media#${recordingKey(yard.tenant, recording)}`, sk: 'field#star', document: 'true' });
  }
  await table.put({ pk: 'marker#old', sk: tenantKey(yard.tenant), document: '{}', mediaKeys: '["old.mp4"]' });
  const all = await inventory();

  const project = ['--organisation', 'leaving', '--project', 'yard'];
  const counts = { runs: 2, blocks: 5, objects: 2, destinations: 1, tokens: 1 };
  expect((await purge(...project)).code).toBe(2);
  expect(JSON.parse((await purge(...project, '--dry-run')).stdout)).toMatchObject(counts);
  expect(await inventory()).toEqual(expect.arrayContaining(all));

  expect(JSON.parse((await purge(...project, '--yes')).stdout)).toMatchObject({ ...counts, complete: true });
  expect(await stack.callback(yard.open, 'ask', { payload: { blocks: BLOCKS } }, yard)).toMatchObject({
    status: 401,
    text: expect.stringContaining('after a purge'),
  });
  expect(await inventory()).toEqual(withNeighbour);
  expect(JSON.parse((await purge('--organisation', 'leaving', '--yes')).stdout)).toMatchObject({ runs: 2, tokens: 1 });
  expect(await inventory()).toEqual(others);
});

test('a hand-off that was queued before a purge opens no run, and a later one does', async () => {
  const user = { organisationId: 'queued', projectId: 'yard' };
  const launch = (key) => stack.enqueue(handOff({ origin: 'manual', workflowId: 'ask', user, key }));
  let stalled = true;
  stack.intercept((call) =>
    stalled && stack.functionOf(call) === 'engine' && call.operation === 'PutItem'
      ? { refuse: { name: 'ValidationException', message: 'stalled', status: 400 } }
      : undefined,
  );
  await launch('before.mp4');
  expect((await purge('--organisation', 'queued', '--yes')).code).toBe(0);
  stalled = false;
  await until(() => stack.logs.some((line) => line.includes('message from before a purge or an erasure dropped')));
  await launch('after.mp4');
  const runs = async () => (await stack.stores.runIndex.list(user, {}, { limit: 10 })).runs.map(({ key }) => key);
  await expect.poll(runs).toEqual(['after.mp4']);
});
