import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { cli } from '../support/cli.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, selfService, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

// What is said about a destination: its log, its health, and its tests. test/delivery/judge.test.ts has the times.

const PORTAL = ['destinations.read', 'destinations.manage'];
let stack;
let receiver;
let operator;
const scripts = {};

beforeAll(async () => {
  receiver = await startReceiver(({ path }, response) => scripts[path.slice(1)]?.(response));
  const forwarder = selfService({ ask: { retryDelays: ['1s'], includeSignedUrl: true }, other: {} });
  forwarder.integrations = { ops: { provider: 'webhook', destinations: { sink: { url: `${receiver.url}/events` } } } };
  const ifPlanted = { path: 'inputs.classify.hidden', op: 'ne', value: '' };
  stack = await startStack({
    workflows: {
      definitions: {
        ask: manual({ operation: 'ask' }),
        pair: manual({ operation: 'ask' }, { operation: 'other' }),
        brief: manual({ operation: 'ask', timeout: '24s' }),
        two: manual(
          { operation: 'other' },
          { ...after('ask', 'other'), needs: [{ operation: 'other', condition: ifPlanted }] },
        ),
      },
    },
    forwarder,
    events: {
      integration: 'ops',
      destination: 'sink',
      types: ['stagewire.destination.failing', 'stagewire.destination.working'],
    },
  });
  operator = await stack.issueOperator();
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

async function customer(organisationId, projectId = 'yard', keys = {}) {
  const tenant = { organisationId, projectId };
  const allProjects = projectId === '*';
  const [own, portal] = [
    await stack.issue({ tenant, allProjects }),
    await stack.issue({ tenant, allProjects, scopes: PORTAL }),
  ];
  const request = (method, path = '', body?, as = portal) =>
    stack.request(method, `/destinations/ask${path}`, { body, ...as });
  const set = () => request('PUT', '', { provider: 'webhook', url: `${receiver.url}/${organisationId}`, ...keys });
  if (keys) await set();
  return {
    ...{ own, portal, request, set },
    asOperator: { ...operator, headers: { 'stagewire-organisation': organisationId, 'stagewire-project': projectId } },
    launch: (workflow = 'ask', handOff = {}) => stack.launch(workflow, handOff, own),
    health: async () => (await request('GET')).body.health,
    log: async (query = '') => (await request('GET', `/deliveries?${query}`)).body.deliveries,
  };
}

const eventsOf = (organisationId) =>
  receiver.requests
    .filter(({ path, invocation }) => path === '/events' && invocation.data.tenant.organisationId === organisationId)
    .map(({ invocation: { type, data } }) => [type.split('.').at(-1), data.cause]);

describe.concurrent('health', () => {
  test('counts every refusal, agrees everywhere, and is healthy once they are recovered', async ({ expect }) => {
    const { launch, health, log, request, own } = await customer('refusing');
    scripts.refusing = (response) => void response.writeHead(400).end('no such camera');
    await Promise.all(Array.from({ length: 13 }, () => launch()));
    await expect.poll(health).toMatchObject({ state: 'failing', cause: 'refused', failed: 13 });
    const { deliveries, nextCursor } = (await request('GET', '/deliveries?state=failed&limit=10')).body;
    const failed = [...deliveries, ...(await log(`state=failed&cursor=${nextCursor}`))];
    expect([failed.length, new Set(failed.map(({ runId }) => runId)).size]).toEqual([13, 13]);
    expect(failed[0]).toMatchObject({ reason: expect.stringContaining('no such camera'), attempts: [{ status: 400 }] });
    await expect.poll(() => eventsOf('refusing')).toEqual([['failing', 'refused']]);
    const { stdout } = await cli([
      'destinations',
      'list',
      '--unhealthy',
      '--json',
      '--data-dir',
      stack.folder.file('data'),
    ]);
    expect(JSON.parse(stdout).destinations.find(({ tenant }) => tenant.organisationId === 'refusing').health).toEqual(
      await health(),
    );

    // A recovery that fails again shows again.
    expect((await request('POST', '/recover')).body).toEqual({ retried: 13, nextCursor: null });
    await until(async () => (await log('state=failed')).filter(({ attempts }) => attempts.length === 2).length === 13);
    await expect.poll(health).toMatchObject({ state: 'failing', failed: 13 });
    scripts.refusing = undefined;
    expect((await request('POST', `/deliveries/${failed[0].runId}/retry`)).status).toBe(202);
    expect((await request('POST', '/recover')).body.retried).toBe(12);
    await expect.poll(health).toMatchObject({ state: 'healthy', failed: 0 });
    await expect.poll(() => eventsOf('refusing').at(-1)).toEqual(['working', undefined]);
    await until(async () => (await log('state=delivered')).length === 13);
    await stack.callback(failed[0].runId, 'ask', { result: { ok: true } }, own);
    expect(await log(`key=${failed[0].key}`)).toMatchObject([{ state: 'resolved', reason: null }]);
  });

  test('an endpoint that never calls back is silent before the deadline, and then times out', async ({ expect }) => {
    const { launch, health } = await customer('mute');
    // Silence shows only if the delivery takes under a quarter of the timeout, which cold starts could use up.
    await receiver.first(await launch());
    await launch('brief');
    await expect.poll(health).toMatchObject({ state: 'failing', cause: 'silent', failed: 0 });
    await expect.poll(health).toMatchObject({ state: 'failing', cause: 'timedOut', failed: 1 });
  });

  test('a pull destination that no worker asks is unclaimed', async ({ expect }) => {
    const { launch, health } = await customer('idle', 'yard', { provider: 'pull', url: null });
    await launch('brief');
    await expect.poll(health).toMatchObject({ state: 'failing', cause: 'unclaimed', held: 1 });
  });

  test('constant 429s are throttling, and the log shows them though they spend nothing', async ({ expect }) => {
    const { launch, health, log, own } = await customer('busy');
    scripts.busy = () => 429;
    const runId = await launch();
    await expect.poll(health).toMatchObject({ state: 'failing', cause: 'throttled' });
    expect((await log())[0]).toMatchObject({
      state: 'waiting',
      attempts: expect.arrayContaining([expect.objectContaining({ status: 429, free: true })]),
    });
    expect((await stack.run(runId, own)).stages[0]).toMatchObject({
      attempts: [],
      held: { lastError: expect.stringContaining('429') },
    });
    scripts.busy = undefined;
    await expect.poll(health).toMatchObject({ state: 'healthy' });
  });

  test("a project's failures go to its organisation's destination when it deletes its own", async ({ expect }) => {
    const [whole, project] = [await customer('moving', '*'), await customer('moving')];
    const runId = await project.launch();
    await receiver.first(runId);
    await stack.request('POST', `/workflows/runs/${runId}/stages/ask/failure`, {
      ...project.own,
      body: { reason: 'no GPU' },
    });
    await expect.poll(project.health).toMatchObject({ cause: 'failed', reason: 'no GPU', failed: 1 });
    expect([(await whole.health()).failed, await whole.log()]).toEqual([0, []]);
    expect((await stack.request('GET', '/destinations', whole.portal)).body.ofProjects).toMatchObject([
      { tenant: { projectId: 'yard' } },
    ]);
    await project.request('DELETE');
    expect([(await whole.health()).failed, await whole.log()]).toMatchObject([1, [{ runId, projectId: 'yard' }]]);
    expect((await whole.request('POST', '/recover')).body.retried).toBe(1);
  });
});

describe('the log', () => {
  test('has a stage that found no destination, which can be retried', async () => {
    const { launch, log, request, set } = await customer('late', 'yard', null);
    const runId = await launch();
    await set();
    await expect
      .poll(log)
      .toMatchObject([{ runId, state: 'skipped', reason: expect.stringContaining('has set a destination') }]);
    // Until no function believes that there is none.
    await until(async () => {
      await request('POST', `/deliveries/${runId}/retry`);
      return receiver.of(runId).length > 0;
    });
  });

  test("gives a portal token nothing planted in the inputs or in another stage's result, and no video", async () => {
    const { launch, request, own, portal } = await customer('private');
    await stack.request('PUT', '/destinations/other', { ...own, body: { provider: 'webhook', url: receiver.url } });
    const runId = await launch('two', { inputs: { classify: { properties: ['car'], hidden: 'PLANTED' } } });
    await stack.callback(runId, 'other', { result: { secret: 'PLANTED' } }, own);
    const { invocation } = await receiver.first(runId, 'ask');
    await until(async () => (await stack.run(runId, own)).stages[1].attempts.length > 0);
    const paths = ['', '/deliveries', `/deliveries/${runId}`];
    const texts = async () =>
      (await Promise.all(paths.map((path) => request('GET', path)))).map(({ text }) => text).join();
    const whileOpen = await texts();
    await stack.callback(runId, 'ask', { result: { plate: 'AB-12' } }, own);
    expect(whileOpen + (await texts())).not.toMatch(/PLANTED|X-Amz-Signature/);
    const { body } = await request('GET', `/deliveries/${runId}`);
    expect([body.invocation, body.output]).toEqual([
      { ...invocation, media: { key: invocation.media.key } },
      { plate: 'AB-12' },
    ]);
    expect((await request('GET', `/deliveries/${runId}`, undefined, own)).text).toContain('X-Amz-Signature');
    expect((await stack.request('GET', `/workflows/runs/${runId}`, portal)).status).toBe(401);
    expect((await (await customer('stranger')).request('GET', `/deliveries/${runId}`)).body.code).toBe(
      'delivery_not_found',
    );
    const shown = await cli([
      'deliveries',
      'show',
      'ask',
      runId,
      '--organisation',
      'private',
      '--project',
      'yard',
      '--data-dir',
      stack.folder.file('data'),
    ]);
    expect(shown.stdout).toMatch(/resolved.*202.*AB-12/s);
  });
});

test('a test has real shapes, a real project and a clip, and one of a run leaves that run alone', async () => {
  const whole = await customer('testing', '*');
  const project = await customer('testing', 'docks', null);
  const runId = await project.launch();
  await until(async () => (await whole.log('state=delivered')).length > 0);
  const before = await stack.run(runId, project.own);
  async function sent(body?, as?) {
    const report = (await whole.request('POST', '/test', body, as)).body;
    return { ...receiver.requests.findLast(({ path }) => path === '/testing').invocation, report };
  }
  const sample = await sent();
  expect(sample).toMatchObject({
    tenant: { projectId: 'docks' },
    data: { seen: ['person'] },
    report: { outcome: 'delivered', video: 'sample' },
  });
  expect(Buffer.from(await (await fetch(sample.media.signedUrl)).arrayBuffer()).toString('latin1', 4, 8)).toBe('ftyp');
  const again = await sent({ runId }, whole.own);
  expect([again.runId, again.callback, again.report.video]).toEqual([runId, undefined, 'recording']);
  expect((await sent({ runId })).media.signedUrl).toContain('/sample/');
  expect(await stack.run(runId, project.own)).toEqual(before);
});

test("a tenant can neither end the operator's pause nor get round it", async () => {
  const [whole, project] = [await customer('locked', '*'), await customer('locked', 'yard', null)];
  await whole.request('POST', '/pause', undefined, whole.asOperator);
  const tries = [
    await whole.request('POST', '/resume'),
    await whole.request('DELETE'),
    await whole.request('POST', '/test'),
    await project.set(),
  ];
  expect(tries.map(({ status, body }) => `${status} ${body.code}`)).toEqual(Array(4).fill('403 paused_by_operator'));
  await whole.set();
  expect(await whole.health()).toMatchObject({ state: 'paused', pausedBy: 'operator' });
  await whole.request('POST', '/resume', undefined, whole.asOperator);
  await whole.request('POST', '/pause');
  expect((await whole.request('POST', '/resume')).body.health.state).toBe('healthy');
});

test('the body of a GET can be PUT, and keeps the secrets that it lists, unless they would move', async () => {
  const { request, launch } = await customer('echo', 'yard', {
    url: `${receiver.url}/echo?code=7`,
    headers: { 'X-Key': 'kept' },
  });
  const { body } = await request('GET');
  expect((await request('PUT', '', { ...body, timeout: '9s' })).body).toMatchObject({
    timeout: '9s',
    secrets: body.secrets,
  });
  expect(await receiver.first(await launch())).toMatchObject({ path: '/echo?code=7', headers: { 'x-key': 'kept' } });
  expect((await request('PUT', '', { ...body, url: 'https://elsewhere.test/' })).body.detail).toContain(
    'where credentials go',
  );
});

test('a token for other operations reaches nothing of this destination, and odd bodies get 400', async () => {
  const { request } = await customer('confined');
  const other = await stack.issue({ tenant: { organisationId: 'confined', projectId: 'yard' }, operations: ['other'] });
  for (const [method, path] of [
    ['GET', '/deliveries'],
    ['POST', '/pause'],
    ['PUT', ''],
  ])
    expect((await request(method, path, undefined, other)).body.code).toBe('operation_not_allowed');
  const odd = { toString: 1 };
  for (const [path, body] of [
    ['/test', { runId: odd }],
    ['/recover', { since: odd }],
    ['/recover', { cursor: odd }],
  ])
    expect((await request('POST', path, body)).body.detail).toMatch(/must be text/);
});

test("a recovery does not send another destination's skipped stage", async () => {
  const { launch, request, own, health } = await customer('separate');
  scripts.separate = () => 400;
  const runId = await launch('pair');
  await expect.poll(health).toMatchObject({ failed: 1 });
  await stack.request('PUT', '/destinations/other', { ...own, body: { provider: 'pull' } });
  await request('POST', '/recover');
  const { stages } = await until(() => stack.ended(runId, own).then((run) => run.stages[0].round === 2 && run));
  expect(stages[1].state).toBe('skipped');
});
