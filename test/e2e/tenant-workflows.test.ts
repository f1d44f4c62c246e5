import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { purgeTenant } from '../../lib/operator/purge.ts';
import { createTable } from '../../lib/platform/table.ts';
import { runKey } from '../../lib/runs/item.ts';
import { cli } from '../support/cli.ts';
import { handOff } from '../support/client.ts';
import { ROOT } from '../support/files.ts';
import { startReceiver } from '../support/receiver.ts';
import { OPEN_TO_TENANTS } from '../support/rules.ts';
import { after, manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

let stack;
let receiver;
const CONFIG = {
  ...OPEN_TO_TENANTS,
  services: {
    ...OPEN_TO_TENANTS.services,
    thumbnail: { ...OPEN_TO_TENANTS.services.thumbnail, handler: './thumbnail.ts' },
  },
};
const THUMBNAIL = `import { defineStage } from ${JSON.stringify(`${ROOT}/lib/sdk/stage.ts`)};
export const handler = defineStage((run) => ({ result: { url: 'w' + run.params.width, cost: 'PLANTED' } }));`;

beforeAll(async () => {
  receiver = await startReceiver();
  const forwarder = webhooks(receiver.url, { score: {} });
  forwarder.bindings.push(...CONFIG.forwarder.bindings);
  stack = await startStack({ ...CONFIG, forwarder }, { files: { 'thumbnail.ts': THUMBNAIL } });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const put = (own, key, body, headers?) =>
  stack.request('PUT', `/workflows/definitions/${key}`, { ...own, body, headers });
const sendTo = (own, operation, body = { provider: 'webhook', url: receiver.url }) =>
  stack.request('PUT', `/destinations/${operation}`, { ...own, body });
const start = async (own, overrides = {}) =>
  (await stack.request('POST', '/workflows/runs', { ...own, body: handOff({ user: own.tenant, ...overrides }) })).body;

test('a rule runs its own stages in turn, ends under the version that it opened with, and shows nothing closed', async () => {
  const own = await stack.newTenant();
  const rule = {
    triggers: [{ siteIds: ['north'] }],
    stages: [
      { operation: 'thumbnail', params: { width: 640 } },
      after('x-plate', 'thumbnail', {
        params: { country: 'BE' },
        fields: { picture: { path: 'results.thumbnail.url' }, settings: { path: 'params' } },
      }),
      after(
        'x-gate',
        { operation: 'x-plate', conditions: [{ path: 'results.x-plate.known', op: 'eq', value: true }] },
        { fields: { plate: { path: 'results.x-plate' } } },
      ),
      after('x-early', { condition: { path: 'results.x-gate.secret', op: 'exists' } }),
    ],
  };
  const created = await put(own, 'night', rule);
  expect([created.status, created.headers.get('etag')]).toEqual([201, '"1"']);
  await sendTo(own, 'x-plate');
  await sendTo(own, 'x-gate', { provider: 'pull' });
  const inputs = { classify: { properties: ['car'] }, billing: 'PLANTED' };
  await stack.enqueue(handOff({ user: own.tenant, inputs, results: { 'x-gate': { secret: 'PLANTED' } } }));
  const { invocation } = await until(() =>
    receiver.requests.find((each) => each.invocation.workflow.id === created.body.id),
  );
  expect(invocation.data).toEqual({ seen: ['car'], picture: 'w640', settings: { country: 'BE' } });

  expect((await put(own, 'night', { ...created.body, stages: [] }, { 'if-match': '"1"' })).body.version).toBe(2);
  expect((await put(own, 'night', rule, { 'if-match': '"1"' })).status).toBe(412);
  await stack.callback(invocation.runId, 'x-plate', { result: { known: true } }, own);
  const worker = (
    await stack.request('POST', '/tokens', {
      ...own,
      body: { scopes: ['workflow-runs.update', 'workflow-runs.claim'], operations: ['x-gate'] },
    })
  ).body;
  const { claims } = (
    await stack.request('POST', '/workflows/invocations/claim', {
      ...worker,
      body: { operation: 'x-gate', waitSeconds: 20 },
    })
  ).body;
  expect(claims[0].invocation.data).toEqual({ seen: ['car'], plate: { known: true } });
  expect((await stack.callback(invocation.runId, 'x-plate', { result: {} }, worker)).status).toBe(403);
  await stack.callback(invocation.runId, 'x-gate', { result: {} }, worker);
  const run = await stack.ended(invocation.runId, own);
  expect(run).toMatchObject({ state: 'completed', workflow: { name: 'night', version: 1, owner: 'project' } });

  const get = async (path) => (await stack.request('GET', path, own)).body;
  const explained = await stack.request('POST', '/workflows/explain', {
    ...own,
    body: { definition: rule, key: run.key },
  });
  expect(explained.body).toMatchObject({
    triggered: true,
    stages: [{ fires: true }, { waitsFor: ['thumbnail'] }, {}, {}],
  });
  const delivery = await get(`/destinations/x-plate/deliveries/${run.runId}`);
  const result = await get(`/workflows/runs/${run.runId}/stages/thumbnail/result`);
  expect([result, delivery.invocation.data]).toEqual([{ url: 'w640' }, invocation.data]);
  expect(JSON.stringify([run, explained.body, delivery, claims, await get('/workflows/recordings')])).not.toContain(
    'PLANTED',
  );
  await expect
    .poll(async () => (await get('/workflows/runs?workflowId=night')).runs.map(({ runId }) => runId))
    .toEqual([run.runId]);
  await expect
    .poll(async () => (await get('/destinations')).destinations.map(({ operation }) => operation))
    .toEqual(['x-gate', 'x-plate']);
  expect(stack.logs.filter((line) => line.includes('workflow.replaced')).join()).toContain('version 2');
});

test("an organisation's workflow serves each project that has none of its key, and nobody else", async () => {
  const [yard, stranger] = [await stack.newTenant(), await stack.newTenant()];
  const [whole, docks] = await Promise.all(
    ['*', 'docks'].map((projectId) => stack.newTenant({ ...yard.tenant, projectId })),
  );
  await put(whole, 'rule', manual({ operation: 'x-a' }));
  await put(yard, 'rule', manual({ operation: 'x-b' }));
  const launch = (own) => start(own, { origin: 'manual', workflowId: 'rule' });
  const runOf = async (own) => stack.ended((await launch(own)).runs[0].runId, own);
  expect(await runOf(docks)).toMatchObject({
    workflow: { owner: 'organisation' },
    stages: [{ operation: 'x-a', state: 'skipped' }],
  });
  const run = await runOf(yard);
  expect(run).toMatchObject({ workflow: { owner: 'project' }, stages: [{ operation: 'x-b' }] });
  expect((await launch(stranger)).code).toBe('unknown_workflow');

  await sendTo(yard, 'x-b');
  const headers = { 'stagewire-organisation': yard.tenant.organisationId, 'stagewire-project': 'yard' };
  const replayed = await stack.request('POST', `/workflows/runs/${run.runId}/replay`, {
    ...(await stack.issueOperator()),
    headers,
    body: { workflowId: 'rule', deliver: [] },
  });
  expect((await stack.ended(replayed.body.runs[0].runId, yard)).stages[0].reason).toBe(
    'this replay does not deliver x-b',
  );

  await purgeTenant(stack.stores, { organisationId: yard.tenant.organisationId }, { live: false });
  expect(
    (await stack.stores.workflowStore.read([yard.tenant, whole.tenant])).flatMap(({ workflows }) => workflows),
  ).toEqual([]);
});

test("a deadline that a tenant has shortened counts against its own destination, and not against the file's", async () => {
  const [own, operator] = [await stack.newTenant(), await stack.issueOperator()];
  await put(own, 'hasty', manual({ operation: 'score', timeout: '2s' }, { operation: 'x-own', timeout: '2s' }));
  await put(own, 'patient', manual({ operation: 'score', timeout: '1h' }));
  await sendTo(own, 'x-own');
  const healthOf = async (name, as) => (await stack.request('GET', `/destinations/${name}`, as)).body.health;
  const listed = (runId) =>
    until(async () => {
      const { endedAt, events } = await stack.stores.runs.get({ tenant: own.tenant, runId });
      return endedAt && !events;
    });

  await listed(await stack.launch('hasty', {}, own));
  expect(await healthOf('x-own', own)).toMatchObject({ state: 'failing', cause: 'timedOut', failed: 1 });
  expect(await healthOf('test%2Fhook', operator)).toMatchObject({ state: 'healthy', failed: 0 });

  const runId = await stack.launch('patient', {}, own);
  await receiver.first(runId);
  await stack.request('POST', `/workflows/runs/${runId}/stages/score/failure`, {
    ...own,
    body: { reason: 'no model' },
  });
  await listed(runId);
  expect(await healthOf('test%2Fhook', operator)).toMatchObject({ state: 'failing', failed: 1 });
});

test("a draft is tried with the devices of the project that its hand-off would go to, and never another tenant's", async () => {
  const yard = await stack.newTenant();
  const { organisationId } = yard.tenant;
  const [whole, docks, numbered, main] = await Promise.all(
    ['*', 'docks', '7', organisationId].map((projectId) => stack.newTenant({ organisationId, projectId })),
  );
  for (const { tenant } of [yard, docks, numbered, main])
    await stack.stores.devices.put(tenant, { deviceKey: 'gate', siteIds: [tenant.projectId] });
  const definition = { triggers: [{ siteIds: ['nowhere'] }] };
  const siteFor = async (own, user) => {
    const body = { definition, handOff: handOff({ user, device: { deviceKey: 'gate' } }) };
    return /found (.*)\)/.exec((await stack.request('POST', '/workflows/explain', { ...own, body })).body.reason)[1];
  };
  // A function believes for five seconds that no device is stored.
  await expect.poll(() => siteFor(whole, { projectId: 'docks' })).toBe('"docks"');
  expect(await siteFor(whole, { projectId: 7 })).toBe('"7"');
  expect(await siteFor(whole, undefined)).toBe(`"${organisationId}"`);
  expect(await siteFor(yard, docks.tenant)).toBe('"yard"');
  expect(await siteFor(await stack.newTenant({ organisationId: 'stranger', projectId: '*' }), docks.tenant)).toBe(
    'none',
  );
});

test('a draft is tried on a recording whose first run has expired, while a later one is kept', async () => {
  const own = await stack.newTenant();
  await put(own, 'again', manual());
  const key = 'yard/old.mp4';
  const [first] = (await start(own, { key })).runs;
  await stack.request('POST', `/workflows/runs/${first.runId}/cancel`, own);
  await stack.launch('again', { key }, own);
  const table = createTable(stack.outputs.TableName, stack.aws);
  await table.update(runKey({ ...first, tenant: own.tenant }), { set: { endedAt: 1, expiresAt: 2 } });
  const { body } = await stack.request('POST', '/workflows/explain', { ...own, body: { definition: {}, key } });
  expect(body.triggered).toBe(true);
});

test('of saves at the same time, none is lost, and only one is based on a version', async () => {
  const own = await stack.newTenant();
  const statuses = async (saves) => (await Promise.all(saves)).map(({ status }) => status).sort();
  expect(await statuses(['a', 'b', 'c'].map((key) => put(own, key, {})))).toEqual([201, 201, 201]);
  expect(await statuses([1, 2, 3].map(() => put(own, 'a', {}, { 'if-match': '"1"' })))).toEqual([200, 412, 412]);
  expect(
    (await stack.request('GET', '/workflows/definitions', own)).body.definitions.map(({ version }) => version),
  ).toEqual([2, 1, 1]);
});

test("a rule that is broken, or past the tenant's quota, leaves the operator's run alone", async () => {
  const own = await stack.newTenant();
  const stored = (key, operation) => ({
    key,
    version: 1,
    updatedAt: 0,
    work: 1,
    definition: JSON.stringify({ stages: [{ operation }] }),
  });
  await stack.stores.workflowStore.update(own.tenant, () => ({
    workflows: [stored('closed', 'enrich'), stored('fine', 'score')],
    deleted: [],
  }));
  await stack.request('PUT', `/tenants/${own.tenant.organisationId}/limits`, {
    ...(await stack.issueOperator()),
    body: { runsPerDay: 3 },
  });
  expect([(await start(own)).runs.length, (await start(own)).runs.length]).toEqual([2, 1]);
  expect((await stack.request('GET', '/workflows/definitions/closed', own)).body.problems).toMatchObject([
    { path: 'stages[0].operation' },
  ]);
});

test('a hand-off makes as many calls with 10,000 stored workflows as with ten', async () => {
  const shelfOf = (count) => () => ({
    workflows: Array.from({ length: count }, (_, n) => ({
      key: `k${n}`,
      version: 1,
      updatedAt: 0,
      work: 1,
      definition: '{"triggers":[{"siteIds":["far"]}]}',
    })),
    deleted: [],
  });
  async function callsFor(count) {
    const own = await stack.newTenant();
    await stack.stores.workflowStore.update(own.tenant, shelfOf(count));
    stack.calls.length = 0;
    expect((await start(own, { device: {} })).runs).toEqual([]);
    return stack.calls
      .filter((call) => stack.functionOf(call) === 'api' && call.service === 'dynamodb')
      .map(({ operation }) => operation);
  }
  const few = await callsFor(10);
  const inTurn = pLimit(8);
  await Promise.all(
    Array.from({ length: 399 }, (_, n) =>
      inTurn(() => stack.stores.workflowStore.update({ organisationId: `o${n}`, projectId: '*' }, shelfOf(25))),
    ),
  );
  expect(few).toContain('BatchGetItem');
  expect(await callsFor(25)).toEqual(few);
});

test('the commands set, show, try and remove a workflow, and what they show can be set again', async () => {
  const run = async (...args) => {
    const { stdout, stderr } = await cli([
      'workflows',
      ...args,
      '--organisation',
      'cli',
      '--data-dir',
      stack.folder.file('data'),
    ]);
    return stdout + stderr;
  };
  const file = stack.folder.write(
    'rule.yaml',
    '\ufefftriggers:\r\n  - { hours: 22:00-06:00, siteIds: [007] }\r\nstages: [{ operation: thumbnail }]\r\n',
  );
  expect(await run('set', 'night', '--file', file)).toContain('version 1');
  const shown = stack.folder.write('shown.yaml', await run('show', 'night'));
  expect(await run('set', 'night', '--file', shown, '--if-version', '1')).toContain('version 2');
  const sample = stack.folder.write(
    'sample.json',
    JSON.stringify(handOff({ user: undefined, device: { siteIds: ['007'] }, recordingTimestamp: 3600 })),
  );
  expect(await run('explain', '--file', shown, '--hand-off', sample)).toContain('thumbnail fires');
  expect(await run('list')).toMatch(/night\s+2\s+organisation\s+on/);
  expect(await run('catalog')).toMatch(/thumbnail\s+width\s+10m/);
  expect(await run('remove', 'night')).toContain('is deleted');
});

test('without tenantWorkflows, stored ones are neither read nor run', async () => {
  const own = await stack.newTenant();
  await put(own, 'rule', {});
  await stack.deploy({ ...CONFIG, tenantWorkflows: undefined });
  stack.calls.length = 0;
  expect((await start(own)).runs).toHaveLength(1);
  expect(JSON.stringify(stack.calls.map(({ input }) => input))).not.toContain('workflows#');
  expect((await put(own, 'rule', {})).body.code).toBe('invalid_workflow');
});
