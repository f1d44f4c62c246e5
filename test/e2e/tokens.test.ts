import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROUTES } from '../../lib/api/routes.ts';
import { SCOPES } from '../../lib/contract/scopes.ts';
import { cli } from '../support/cli.ts';
import { handOff, resultBody, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, selfService, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

const WORKER = { scopes: ['workflow-runs.update'] };
/** Stages of one run: two of the tenant's own, a vendor's webhook, and one that the operator pulls. */
const STAGES = ['ask', 'pulled', 'vendors', 'operators'];
let stack;
let receiver;
let operator;

beforeAll(async () => {
  receiver = await startReceiver();
  stack = await startStack({
    workflows: {
      definitions: {
        ask: manual({ operation: 'ask' }),
        mixed: manual(...STAGES.map((operation) => ({ operation }))),
        auto: {
          triggers: [{ conditions: [{ path: 'device.deviceKey', op: 'eq', value: 'auto' }] }],
          stages: [{ operation: 'ask' }],
        },
      },
    },
    tenantWorkflows: {},
    forwarder: {
      integrations: {
        vendor: { provider: 'webhook', destinations: { hook: { url: receiver.url } } },
        operator: { provider: 'pull', destinations: { queue: {} } },
      },
      bindings: [
        ...selfService({ ask: { includeSignedUrl: true }, pulled: { includeSignedUrl: true } }).bindings,
        { operation: 'vendors', integration: 'vendor', destination: 'hook', includeSignedUrl: true },
        { operation: 'operators', integration: 'operator', destination: 'queue', includeSignedUrl: true },
      ],
    },
  });
  operator = await stack.issueOperator();
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const naming = ({ organisationId, projectId }) => ({
  'stagewire-organisation': organisationId,
  'stagewire-project': projectId,
});
const hook = () => ({ provider: 'webhook', url: receiver.url });

/** A tenant with a destination, a worker's token and an open run. */
async function customer() {
  const own = await stack.newTenant();
  await stack.request('PUT', '/destinations/ask', { ...own, body: hook() });
  const key = `${randomUUID()}.mp4`;
  const runId = await stack.launch('ask', { key }, own);
  return { ...own, key, runId, id: (await stack.request('POST', '/tokens', { ...own, body: WORKER })).body.id };
}

describe('every route, with every kind of token', () => {
  /** In an order in which each works: the status for the tenant, and for a stranger, who acts on its own data. */
  const EXPECTED = {
    startRuns: [202, 202],
    listRuns: [200, 200],
    getRun: [200, 404],
    getSignedUrl: [200, 404],
    postHeartbeat: [200, 404],
    postAck: [409, 404],
    postFailure: [202, 404],
    retryStage: [202, 404],
    postResult: [202, 404],
    getResult: [200, 404],
    cancelRun: [409, 404],
    getMedia: [200, 200],
    listMarkers: [200, 200],
    getMediaUrl: [200, 404],
    listDestinations: [200, 200],
    getDestination: [200, 404],
    patchDestination: [200, 404],
    testDestination: [200, 404],
    rotateSecret: [200, 404],
    pauseDestination: [200, 404],
    resumeDestination: [200, 404],
    recoverDestination: [200, 404],
    listDeliveries: [200, 404],
    getDelivery: [200, 404],
    retryDelivery: [409, 404],
    getUsage: [200, 200],
    deleteDestination: [204, 404],
    putDestination: [201, 201],
    claimInvocations: [200, 200],
    listTokens: [200, 200],
    createToken: [201, 201],
    revokeToken: [204, 404],
    putDevice: [201, 201],
    listDevices: [200, 200],
    getDevice: [200, 200],
    deleteDevice: [204, 204],
    getCatalog: [200, 200],
    putWorkflow: [201, 201],
    listWorkflows: [200, 200],
    getWorkflow: [200, 200],
    deleteWorkflow: [204, 204],
    explainWorkflow: [200, 404],
    listRecordings: [200, 200],
    eraseMedia: [202, 202],
  };
  const names = Object.keys(EXPECTED);
  const bodies = ({ key }) => ({
    putWorkflow: { enabled: false },
    explainWorkflow: { definition: {}, key },
    startRuns: handOff(),
    postFailure: { reason: 'no' },
    postAck: { dispatchId: 'dsp_1' },
    postResult: resultBody('ask', { result: {} }),
    patchDestination: { timeout: '5s' },
    putDestination: { provider: 'pull' },
    claimInvocations: { operation: 'ask' },
    createToken: WORKER,
    putDevice: {},
  });

  async function answers(of, options, routes = names) {
    const responses = {};
    for (const name of routes) {
      const path = ROUTES[name].path.replace(
        /\{(\w+)\}/g,
        (_, step) => ({ ...of, operation: 'ask', deviceKey: 'gate', key: 'rule' })[step],
      );
      const query = path.startsWith('/media') ? `?key=${of.key}` : '';
      responses[name] = await stack.request(ROUTES[name].method, path + query, { ...options, body: bodies(of)[name] });
    }
    return responses;
  }
  const statuses = (responses) =>
    Object.fromEntries(Object.entries(responses).map(([name, { status }]) => [name, status]));
  const column = (pick) => Object.fromEntries(names.map((name) => [name, pick(EXPECTED[name], name)]));
  const organisationOf = ({ tenant }) => stack.newTenant({ ...tenant, projectId: '*' });

  test.each(SCOPES)('one with only %s reads its own record', async (scope) => {
    const { token, record } = await stack.issue({ scopes: [scope] });
    const { body } = await stack.request('GET', '/tokens/self', { token });
    expect(body).toMatchObject({ id: record.id, scopes: [scope], ...TENANT });
  });

  test('the table has every route that takes a token', () => {
    expect(
      [...names, 'getOverview', 'replayRun', 'getOwnToken', 'listTenants', 'getLimits', 'putLimits'].sort(),
    ).toEqual(
      Object.keys(ROUTES)
        .filter((name) => ROUTES[name].scope)
        .sort(),
    );
  });

  test.each([
    ["the project's own", async (of) => of],
    [
      "the organisation's, naming the project",
      async (of) => ({ ...(await organisationOf(of)), headers: naming(of.tenant) }),
    ],
    ["the operator's, naming the tenant", async (of) => ({ ...operator, headers: naming(of.tenant) })],
  ])('%s reaches all of it', async (_, optionsFor) => {
    const of = await customer();
    expect(statuses(await answers(of, await optionsFor(of)))).toEqual(column(([own]) => own));
  });

  test.each([
    ["another organisation's", () => stack.newTenant()],
    ["another project's", ({ tenant }) => stack.newTenant({ ...tenant, projectId: 'docks' })],
    [
      "another whole organisation's, naming a project of the same name",
      async () => ({ ...(await organisationOf(await stack.newTenant())), headers: { 'stagewire-project': 'yard' } }),
    ],
    [
      "the operator's, naming another tenant",
      async () => ({ ...operator, headers: naming({ ...TENANT, projectId: randomUUID() }) }),
    ],
  ])('%s sees none of it', async (_, optionsFor) => {
    const of = await customer();
    const responses = await answers(of, await optionsFor(of));
    expect(statuses(responses)).toEqual(column(([, stranger]) => stranger));
    const lists = [
      responses.listRuns.body.runs,
      responses.listDestinations.body.destinations,
      responses.listTokens.body.tokens,
    ];
    expect(lists).toEqual([[], [], []]);
  });

  test("headers do not lead beyond a token's own tenant", async () => {
    const of = await customer();
    const strangers = [
      await stack.newTenant({ ...of.tenant, projectId: 'docks' }),
      await organisationOf(await stack.newTenant()),
    ];
    for (const stranger of strangers) {
      expect(statuses(await answers(of, { ...stranger, headers: naming(of.tenant) }))).toEqual(column(() => 403));
    }
  });

  test("the organisation's, naming no project, reaches runs by their id and has destinations of its own", async () => {
    const of = await customer();
    const needsProject = ['startRuns', 'getMedia', 'listMarkers', 'getMediaUrl', 'eraseMedia', 'explainWorkflow'];
    expect(statuses(await answers(of, await organisationOf(of)))).toEqual(
      column(([own, stranger], name) => {
        if (needsProject.includes(name) || name.includes('Device')) return 400;
        return ROUTES[name].path.startsWith('/destinations') ? stranger : own;
      }),
    );
  });

  test("the operator's, naming no tenant, is asked for one", async () => {
    const forAll = ['getUsage', 'listDestinations', 'listTokens', 'revokeToken'];
    expect(statuses(await answers(await customer(), operator))).toEqual(
      column(([own], name) => (forAll.includes(name) ? own : 400)),
    );
  });

  test("only the operator's sees the overview", async () => {
    const of = await customer();
    const callers = [operator, of, await organisationOf(of), await stack.newTenant()];
    const responses = await Promise.all(callers.map((options) => stack.request('GET', '/overview', options)));
    expect(responses.map(({ status }) => status)).toEqual([200, 401, 401, 401]);
  });

  test.each(SCOPES)('one without %s is refused on exactly its routes', async (missing) => {
    const of = await customer();
    const { token } = await stack.issue({ tenant: of.tenant, scopes: SCOPES.filter((scope) => scope !== missing) });
    const responses = await answers(of, { token });
    expect(names.filter((name) => responses[name].body?.code === 'insufficient_scope')).toEqual(
      names.filter((name) => ROUTES[name].scope === missing),
    );
  });
});

describe("every worker's route, with every kind of token, on everyone's stage", () => {
  const scopes = ['workflow-runs.update', 'workflow-runs.claim'];
  const issuedBy = async (who, more?) =>
    (await stack.request('POST', '/tokens', { ...who, body: { scopes, ...more } })).body;
  const asOperator = ({ tenant }) => ({ ...operator, headers: naming(tenant) });
  /** As release 0.2 stored it: with its issuer's id, and no more. */
  async function asOld(issued) {
    const record = await stack.stores.tokens.withId(issued.id);
    await stack.stores.tokens.save({ ...record, byTenant: undefined });
    return issued;
  }

  test.each([
    ['one that the operator issued', (of) => issuedBy(asOperator(of)), STAGES],
    ['the same, of release 0.2', async (of) => asOld(await issuedBy(asOperator(of))), STAGES],
    ['the same, with operations', (of) => issuedBy(asOperator(of), { operations: ['operators'] }), ['operators']],
    ['one that the tenant issued', (of) => issuedBy(of), ['ask', 'pulled']],
    ['the same, of release 0.2', async (of) => asOld(await issuedBy(of)), ['ask', 'pulled']],
    ['the same, with operations', (of) => issuedBy(of, { operations: ['pulled', 'vendors', 'operators'] }), ['pulled']],
    [
      'one that its organisation issued',
      async (of) => issuedBy(await stack.newTenant({ ...of.tenant, projectId: '*' })),
      ['ask', 'pulled'],
    ],
  ])('%s', async (_, issue, reached) => {
    const of = await customer();
    await stack.request('PUT', '/destinations/pulled', { ...of, body: { provider: 'pull' } });
    const [runId, { token }] = await Promise.all([stack.launch('mixed', {}, of), issue(of)]);
    const onStage = Object.values(ROUTES).filter(
      ({ scope, path }) => scopes.includes(scope) && path.includes('{operation}'),
    );
    const refusals = {};
    for (const operation of STAGES) {
      const headers = naming(of.tenant);
      const ask = (method, path, body?) => stack.request(method, path, { token, headers, body });
      const answers = [];
      if (['pulled', 'operators'].includes(operation))
        answers.push(await ask('POST', ROUTES.claimInvocations.path, { operation }));
      for (const { method, path } of onStage) {
        answers.push(await ask(method, path.replace('{runId}', runId).replace('{operation}', operation)));
      }
      answers.push(await ask('POST', `/workflows/runs/${runId}`, resultBody(operation, { result: {} })));
      refusals[operation] = [...new Set(answers.map(({ body }) => body?.code === 'operation_not_allowed'))];
    }
    expect(refusals).toEqual(
      Object.fromEntries(STAGES.map((operation) => [operation, [!reached.includes(operation)]])),
    );
    const { stages } = await stack.run(runId, of);
    expect(stages.filter(({ state }) => state === 'resolved').map(({ operation }) => operation)).toEqual(reached);
  });

  test('a token with operations issues no wider one, and signs only the videos of its stages', async () => {
    const of = await customer();
    const narrow = await stack.issue({ tenant: of.tenant, operations: ['pulled'] });
    expect(await issuedBy(narrow)).toMatchObject({
      operations: ['pulled'],
      issuer: 'tenant',
      issuedBy: narrow.record.id,
    });
    expect((await issuedBy(narrow, { operations: ['ask'] })).code).toBe('operation_not_allowed');
    const url = (who) => stack.request('GET', `/media/url?key=${of.key}`, who);
    expect((await url(narrow)).status).toBe(403);
    expect((await url(await stack.issue({ tenant: of.tenant, operations: ['ask'] }))).status).toBe(200);
  });

  test("a tenant's token lasts two years at most, also if release 0.2 issued it", async () => {
    const of = await customer();
    for (const expires of ['never', '732d']) expect((await issuedBy(of, { expires })).detail).toContain('two years');
    expect(await issuedBy(asOperator(of), { expires: 'never' })).toMatchObject({ issuer: 'operator' });
    const { token, record } = await stack.issue({ tenant: of.tenant, issuedBy: 'f'.repeat(24) });
    await stack.stores.tokens.save({ ...record, createdAt: Date.now() - 732 * 86_400_000 });
    expect((await stack.request('GET', '/tokens/self', { token })).body.code).toBe('token_expired');
  });

  test("a tenant neither sees nor revokes the operator's tokens, and the operator revokes a token with its issue", async () => {
    const of = await customer();
    const [operators, portal] = await Promise.all([
      issuedBy(asOperator(of)),
      issuedBy(asOperator(of), { scopes: ['destinations.manage'] }),
    ]);
    const child = await issuedBy(portal);
    expect((await stack.request('GET', '/tokens', of)).body.tokens.map(({ id }) => id)).toEqual([of.id, child.id]);
    expect((await stack.request('DELETE', `/tokens/${operators.id}`, of)).status).toBe(404);
    expect((await stack.request('DELETE', `/tokens/${portal.id}?issued=true`, operator)).status).toBe(204);
    const own = await Promise.all([portal, child, operators].map((who) => stack.request('GET', '/tokens/self', who)));
    expect(own.map(({ status }) => status)).toEqual([401, 401, 200]);
  });
});

test.each([
  ['acme', 'acme/a.mp4', 202],
  ['acme', 'acme2/secret.mp4', 403],
  ['café', 'cafés/secret.mp4', 403],
  ['acme_', 'acme_a.mp4', 202],
])('the key prefix %s answers a hand-off of %s with %i', async (keyPrefix, key, status) => {
  const { token } = await stack.issue({ keyPrefix });
  expect((await stack.request('POST', '/workflows/runs', { token, body: handOff({ key }) })).status).toBe(status);
});

test("an organisation's worker names the project only when two have the same run", async () => {
  const whole = await stack.newTenant({ organisationId: randomUUID(), projectId: '*' });
  await stack.request('PUT', '/destinations/ask', { ...whole, body: hook() });
  const body = handOff({ device: { deviceKey: 'auto' } });
  const inProject = (project) => ({ ...whole, headers: { 'stagewire-project': project } });
  const [{ runId }] = (await stack.request('POST', '/workflows/runs', { ...inProject('a'), body })).body.runs;
  await stack.request('POST', '/workflows/runs', { ...inProject('b'), body });
  expect((await stack.callback(runId, 'ask', { result: {} }, whole)).body.code).toBe('tenant_required');
  expect((await stack.callback(runId, 'ask', { result: {} }, inProject('b'))).status).toBe(202);
});

test('a token of release 0.1 for a project named * gains no other project', async () => {
  const of = await customer();
  const { token, record } = await stack.issue({ tenant: { ...of.tenant, projectId: '*' } });
  await stack.stores.tokens.save({ ...record, allProjects: undefined });
  expect((await stack.run(of.runId, { token })).code).toBe('run_not_found');
});

describe('/tokens', () => {
  const post = (who, body) => stack.request('POST', '/tokens', { ...who, body });

  test("a tenant issues, lists and revokes only its workers' tokens", async () => {
    const of = await customer();
    expect((await post(of, { scopes: ['destinations.manage'] })).body.code).toBe('scope_not_allowed');
    const { id, token } = (await post(of, { ...WORKER, name: 'worker', expires: '1d' })).body;
    expect((await stack.request('GET', '/tokens', of)).body.tokens.map((each) => each.id)).toEqual([of.id, id]);
    expect((await stack.request('DELETE', `/tokens/${of.record.id}`, of)).status).toBe(404);
    expect((await stack.callback(of.runId, 'ask', { result: {} }, { token })).status).toBe(202);
    await stack.request('DELETE', `/tokens/${id}`, of);
    expect((await stack.callback(of.runId, 'ask', { result: {} }, { token })).body.code).toBe('token_revoked');
  });

  test("an operator issues any tenant's scope, and neither makes nor revokes an operator's token", async () => {
    const who = { ...operator, headers: naming({ organisationId: 'caf%C3%A9', projectId: 'yard' }) };
    expect((await post(who, { scopes: SCOPES, keyPrefix: 'a/' })).body).toMatchObject({
      organisationId: 'café',
      scopes: SCOPES,
    });
    for (const body of [
      { ...WORKER, operator: true },
      { scopes: ['operator'] },
      { scopes: SCOPES },
      { ...WORKER, expires: 'soon' },
      { ...WORKER, expires: '2099-02-31' },
    ]) {
      expect((await post(who, body)).body.code).toBe('invalid_request');
    }
    expect((await stack.request('DELETE', `/tokens/${operator.record.id}`, operator)).status).toBe(404);
  });

  test('a tenant holds no more than the limit, also when it asks for many at once', async () => {
    const who = await stack.newTenant();
    for (let count = 1; count < 97; count++) await stack.issue({ tenant: who.tenant, ...WORKER });
    await Promise.all(Array.from({ length: 8 }, () => post(who, WORKER)));
    const refused = await until(async () => (await post(who, WORKER)).body.detail);
    expect(refused).toMatch(/100 active tokens/);
    expect(await stack.stores.tokens.list(who.tenant)).toHaveLength(100);
  });

  test('a change is audited, whether the API or a command made it', async () => {
    const stagewire = async (...args) =>
      JSON.parse((await cli([...args, '--json', '--data-dir', stack.folder.file('data')])).stdout);
    const made = await stagewire(
      'token',
      'create',
      '--organisation',
      'audited',
      '--project',
      '*',
      '--scope',
      'destinations.manage',
    );
    const issued = (await post(made, WORKER)).body;
    await stagewire('token', 'revoke', issued.id);
    const lines = () => stack.logs.filter((line) => line.includes('"audited"')).map((line) => JSON.parse(line));
    await until(() => lines().length === 3);
    expect(lines().map(({ action, subject, actor }) => [action, subject, actor])).toEqual(
      expect.arrayContaining([
        ['token.created', made.id, 'command line'],
        ['token.created', issued.id, made.id],
        ['token.revoked', issued.id, 'command line'],
      ]),
    );
    expect([made.token, issued.token].filter((token) => stack.logs.join().includes(token))).toEqual([]);
  });
});
