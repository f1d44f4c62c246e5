import * as fc from 'fast-check';
import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { putDestination } from '../../lib/destinations/settings/manage.ts';
import { createSecretReader } from '../../lib/platform/secrets.ts';
import { createTable } from '../../lib/platform/table.ts';
import { toItem } from '../../lib/runs/item.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, selfService, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

/** `SCALE=full` has 100,000 runs and 5,000 destinations, which take the emulator some minutes to store. */
const MANY = process.env.SCALE === 'full' ? { runs: 100_000, destinations: 5000 } : { runs: 5000, destinations: 600 };
let stack;
let receiver;

beforeAll(async () => {
  receiver = await startReceiver(({ invocation }) => (invocation.media.key.startsWith('bad') ? 400 : 202));
  const config = {
    workflows: { definitions: { ask: manual({ operation: 'ask' }) } },
    forwarder: selfService({ ask: {} }),
  };
  stack = await startStack(config, { likeAws: { speed: 30 } });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const hook = () => ({ provider: 'webhook', url: receiver.url });
const healthOf = async (as) => (await stack.request('GET', '/destinations/ask', as)).body.health;

const move = fc.record({
  kind: fc.constantFrom(
    'bad',
    'bad',
    'good',
    'good',
    'result',
    'failure',
    'retry',
    'cancel',
    'recover',
    'set',
    'delete',
  ),
  project: fc.nat(1),
  pick: fc.nat(100),
});

async function play(moves, number) {
  const organisationId = `random-${number}`;
  const whole = await stack.issue({ tenant: { organisationId, projectId: '*' }, allProjects: true });
  const projects = await Promise.all(['a', 'b'].map((projectId) => stack.newTenant({ organisationId, projectId })));
  await stack.request('PUT', '/destinations/ask', { ...whole, body: hook() });
  const runs = [];
  for (const [index, { kind, project, pick }] of moves.entries()) {
    const own = projects[project];
    const { runId, as = own } = runs[pick % runs.length] ?? {};
    const post = (path, body?) => stack.request('POST', `/workflows/runs/${runId}/${path}`, { ...as, body });
    const launch = async () =>
      runs.push({ runId: await stack.launch('ask', { key: `${kind}${index}.mp4` }, own), as: own });
    await {
      ...{ bad: launch, good: launch },
      result: () => stack.callback(runId, 'ask', { result: {} }, as),
      failure: () => post('stages/ask/failure', { reason: 'no' }),
      retry: () => post('stages/ask/retry'),
      cancel: () => post('cancel'),
      recover: () => stack.request('POST', '/destinations/ask/recover', pick % 2 ? whole : own),
      set: () => stack.request('PUT', '/destinations/ask', { ...own, body: hook() }),
      delete: () => stack.request('DELETE', '/destinations/ask', own),
    }[kind]();
  }

  // Once nothing moves, each destination counts the failed stages of the projects that it serves now.
  async function disagreements() {
    const views = await Promise.all(runs.map(({ runId, as }) => stack.run(runId, as)));
    if (
      views.some(
        ({ stages: [{ state, attempts, round }] }) => state === 'dispatched' && attempts.at(-1)?.round !== round,
      )
    )
      return ['a delivery is under way'];
    const [shared, ...own] = await Promise.all([whole, ...projects].map(healthOf));
    const failedIn = ({ tenant }) =>
      views.filter((run) => run.state === 'failed' && run.tenant.projectId === tenant.projectId).length;
    const counts = [
      [shared, projects.filter((_, index) => !own[index]).reduce((sum, project) => sum + failedIn(project), 0)],
      ...own.flatMap((health, index) => (health ? [[health, failedIn(projects[index])]] : [])),
    ];
    // A stage that resolves in a later minute also ends failing, so only a destination without one must be.
    const hasResolved = views.some(({ state }) => state === 'completed');
    return counts.filter(
      ([{ failed, state }, expected]) =>
        failed !== expected || (expected === 0 ? state !== 'healthy' : !hasResolved && state !== 'failing'),
    );
  }
  await expect.poll(disagreements, { interval: 250 }).toEqual([]);
}

test('after any sequence of deliveries, outcomes, recoveries and changes, health is what the stages say', async () => {
  const sequences = await fc.sample(fc.array(move, { minLength: 12, maxLength: 25 }), {
    seed: Number(process.env.SEED ?? 22),
    numRuns: 8,
  });
  expect(await pLimit(4).map(sequences, play)).toHaveLength(8);
}, 400_000);

/** The API's calls for one request, and the items that its queries looked at. */
async function readsOf(path, as) {
  stack.calls.length = 0;
  const { body } = await stack.request('GET', path, as);
  const calls = stack.calls.filter((call) => stack.functionOf(call) === 'api' && call.service === 'dynamodb');
  const keys = calls.flatMap(({ input }) => Object.values(input.RequestItems ?? {}).flatMap(({ Keys }) => Keys));
  return {
    body,
    reads: {
      calls: calls.length,
      keys: keys.length,
      scans: calls.filter(({ operation }) => operation === 'Scan').length,
    },
  };
}

test("a destination's failures take as many reads among many runs as among 1,000", async () => {
  const own = await stack.newTenant();
  await stack.request('PUT', '/destinations/ask', { ...own, body: hook() });
  for (let n = 0; n < 5; n++) await stack.launch('ask', { key: `bad${n}.mp4` }, own);
  const runId = await stack.launch('ask', {}, own);
  await stack.callback(runId, 'ask', { result: {} }, own);
  await until(async () => (await healthOf(own)).failed === 5);

  const [model, table] = [
    await stack.stores.runs.get({ runId, ...own }),
    createTable(stack.outputs.TableName, stack.aws),
  ];
  let copies = 0;
  async function among(count) {
    const copy = () =>
      table.put(toItem({ ...model, runId: String(++copies).padStart(24, '0'), startedAt: Date.now() }));
    await pLimit(20).map(Array(count - copies).keys(), copy);
    const { body, reads } = await readsOf('/destinations/ask/deliveries?state=failed', own);
    expect([body.deliveries.length, body.nextCursor]).toEqual([5, null]);
    return reads;
  }
  const few = await among(1000);
  expect([await among(MANY.runs), few.scans]).toEqual([few, 0]);
}, 900_000);

test("the overview's first page takes no more reads among many destinations than among 200", async () => {
  const tools = { ...stack.stores, destinationKey: createSecretReader(stack.outputs.DestinationKeysSecret, stack.aws) };
  const operator = await stack.issueOperator();
  let made = 0;
  async function among(count) {
    const add = () =>
      putDestination(
        tools,
        { tenant: { organisationId: `many-${made++}`, projectId: 'yard' }, operation: 'ask' },
        { provider: 'pull' },
      );
    await pLimit(10).map(Array(count - made).keys(), add);
    return (await readsOf('/overview?limit=50', operator)).reads;
  }
  // Which destinations are on the page differs: one may have a backlog to read, or be among the troubled already.
  for (const { calls, keys, scans } of [await among(200), await among(MANY.destinations)])
    expect([calls <= 50 + 30, keys <= 3 * 50 + 30, scans]).toEqual([true, true, 0]);
}, 900_000);
