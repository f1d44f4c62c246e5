import { afterAll, beforeAll, expect, test } from 'vitest';
import { OPERATOR } from '../../lib/tenants/issue-token.ts';
import { cli as stagewire } from '../support/cli.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, startStack, webhooks } from '../support/stack.ts';

let stack;
let receiver;
let operator;
const statuses = {};

beforeAll(async () => {
  receiver = await startReceiver(({ path }) => statuses[path.slice(1)] ?? 200);
  const forwarder = webhooks(`${receiver.url}/file`, { filed: { completionMode: 'delivered', maxRetries: 0 } });
  forwarder.bindings.push({
    operation: 'ask',
    selfService: true,
    completionMode: 'delivered',
    maxRetries: 4,
    retryDelays: ['1s'],
  });
  const definitions = { ask: manual({ operation: 'ask' }), filed: manual({ operation: 'filed' }) };
  stack = await startStack({ workflows: { definitions }, forwarder });
  operator = await stack.issue({ ...OPERATOR, keyPrefix: '' });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const cli = (...args) => stagewire(['destinations', ...args, '--data-dir', stack.folder.file('data')]);

/** A tenant with a destination at a path of its own name. */
async function customer(name, keys = {}, projectId = name) {
  const own = await stack.issue({ tenant: { organisationId: name, projectId }, allProjects: projectId === '*' });
  const request = (method, path, body?) => stack.request(method, `/destinations/ask${path}`, { body, ...own });
  await request('PUT', '', { provider: 'webhook', url: `${receiver.url}/${name}`, ...keys });
  const inProject = (project = name) => ({ ...own, headers: { 'stagewire-project': project } });
  return {
    request,
    health: async () => (await request('GET', '')).body.health,
    launch: (project?) => stack.launch('ask', {}, inProject(project)),
    run: (runId, project?) => stack.run(runId, inProject(project)),
    ended: (runId, project?) => stack.ended(runId, inProject(project)),
  };
}

test('the overview and the command name who is failing, the worst first', async () => {
  statuses.broken = 503;
  const [broken, resting] = [await customer('broken'), await customer('resting'), await customer('fine')];
  const runIds = [await broken.launch(), await broken.launch(), await broken.launch()];
  expect((await resting.request('POST', '/pause')).body.health.state).toBe('paused');
  await expect.poll(broken.health).toMatchObject({ state: 'down', held: 3, oldestHeldAt: expect.any(String) });
  expect((await broken.health()).recentFailures[0]).toMatchObject({ runId: expect.toBeOneOf(runIds), status: 503 });

  const pages = [];
  for (let cursor = ''; cursor !== null; ) {
    const { body } = await stack.request('GET', `/overview?limit=1&cursor=${cursor}`, operator);
    pages.push(
      ...body.destinations.map(({ tenant, name, health }) => `${tenant?.organisationId ?? name} ${health.state}`),
    );
    cursor = body.nextCursor;
  }
  expect(pages).toEqual(['broken down', 'resting paused', 'test/hook healthy', 'fine healthy']);
  expect((await stack.request('GET', '/overview?state=down', operator)).body.destinations).toHaveLength(1);
  const { stdout } = await cli('list', '--unhealthy');
  expect(stdout.trim().split('\n').slice(1)).toEqual([
    expect.stringMatching(/^ask +broken +broken +webhook +down for \S+ +[23] +0 +the endpoint answered 503$/),
    expect.stringMatching(/^ask +resting +resting +webhook +paused for/),
  ]);

  await broken.request('PATCH', '', { url: `${receiver.url}/mended` });
  for (const runId of runIds) expect((await broken.ended(runId)).state).toBe('completed');
  await expect.poll(broken.health).toMatchObject({ state: 'healthy', lastDeliveredAt: expect.any(String) });
});

test('stages that are held when their destination is deleted fail, and say so', async () => {
  const leaving = await customer('leaving');
  await leaving.request('POST', '/pause');
  const runId = await leaving.launch();
  await expect.poll(async () => (await leaving.run(runId)).stages[0].held?.cause).toBe('paused');
  await leaving.request('DELETE', '');
  expect([(await leaving.ended(runId)).stages[0].reason, receiver.of(runId)]).toEqual([
    expect.stringContaining('was deleted'),
    [],
  ]);
  expect((await stack.request('GET', '/overview?state=paused', operator)).text).not.toContain('leaving');
});

test("recover retries a destination's failures, in every project that it serves, and nobody else's", async () => {
  Object.assign(statuses, { chain: 400, neighbour: 400 });
  const [chain, neighbour] = [await customer('chain', {}, '*'), await customer('neighbour')];
  const runs = [
    [await chain.launch('north'), 'north'],
    [await chain.launch('south'), 'south'],
  ];
  const other = await neighbour.launch();
  for (const ended of [...runs.map((run) => chain.ended(...run)), neighbour.ended(other)])
    expect((await ended).state).toBe('failed');
  // The engine lists a failure after its run has ended, and a recovery goes by that list.
  await expect.poll(async () => [(await chain.health()).failed, (await neighbour.health()).failed]).toEqual([2, 1]);

  statuses.chain = 200;
  const future = new Date(Date.now() + 60_000).toISOString();
  expect((await chain.request('POST', '/recover', { since: future })).body).toEqual({ retried: 0, nextCursor: null });
  expect((await chain.request('POST', '/recover', { since: '1h' })).body).toEqual({ retried: 2, nextCursor: null });
  for (const run of runs) await expect.poll(async () => (await chain.run(...run)).state).toBe('completed');
  expect((await neighbour.run(other)).state).toBe('failed');
  expect((await chain.request('POST', '/recover', { cursor: 'nonsense' })).status).toBe(400);
});

test('a destination of the file is paused, resumed and recovered by its name', async () => {
  statuses.file = 400;
  await cli('pause', 'test/hook');
  const runId = await stack.launch('filed');
  await stack.stage(runId, 'filed', ({ held }) => held);
  expect((await cli('resume', 'test/hook')).stdout).toContain('test/hook is resumed');
  await stack.stage(runId, 'filed', 'failed');
  const health = async () => (await stack.request('GET', '/destinations/test%2Fhook', operator)).body.health;
  await expect.poll(health).toMatchObject({ failed: 1 });
  statuses.file = 200;
  expect((await cli('recover', 'test/hook', '--since', '1h')).stdout).toBe('Retried 1 stage.\n');
  await stack.stage(runId, 'filed', 'resolved');
});

test.each(['/overview?stat=down', '/tokens?state=active'])(
  '%s is refused, as it would list everything',
  async (path) => {
    expect((await stack.request('GET', path, operator)).body).toMatchObject({
      code: 'invalid_query',
      detail: expect.stringMatching(/^"state?" is not a parameter/),
    });
  },
);

test('a command that names the wrong project is told which one has the destination', async () => {
  await customer('wide', {}, '*');
  expect(await cli('pause', 'ask', '--organisation', 'wide')).toMatchObject({
    code: 1,
    stderr: 'error: project "wide" of "wide" has no destination for "ask"; there is one with --project "*"\n',
  });
  expect((await cli('show', 'ask', '--organisation', 'nobody')).stderr).toContain('`stagewire destinations list`');
});

test('a patch moves a webhook to another provider, and its signing secret goes', async () => {
  const moving = await customer('moving');
  const { body } = await moving.request('PATCH', '', { provider: 'pull', url: null });
  expect(body).toMatchObject({ provider: 'pull', secrets: [] });
  expect(body).not.toHaveProperty('timeout');
  expect(body).not.toHaveProperty('whenDown');
});
