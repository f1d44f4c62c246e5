import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { matchPath } from '../../lib/api/routes.ts';
import { schemaFiles } from '../../lib/schemas/files.ts';
import { handOff, resultBody } from '../support/client.ts';
import { ROOT } from '../support/files.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, selfService, startStack, webhooks } from '../support/stack.ts';

const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const newAjv = (options = {}) =>
  new Ajv2020({
    allErrors: true,
    strictTypes: false,
    formats: { date: /^\d{4}-\d\d-\d\d$/, 'date-time': /^\d{4}-\d\d-\d\dT[\d:.]+Z$/ },
    ...options,
  });

/** What a file in schemas/ finds wrong with a value. */
function faultsBy(name, value) {
  const validate = newAjv().compile(JSON.parse(read(`schemas/${name}.json`)));
  return validate(value) ? [] : validate.errors.map(({ instancePath, message }) => `${instancePath} ${message}`);
}

/** The document allows fields that it does not name. This copy does not, so an undocumented field fails the test. */
function closed(schemas) {
  return JSON.parse(JSON.stringify(schemas), (_key, part) =>
    part?.type === 'object' && part.properties ? { ...part, additionalProperties: false } : part,
  );
}

const BLOCKS = [
  { type: 'marker', data: { name: 'person', startTimestamp: 1790258401, description: null } },
  { type: 'media-patch', data: { mediaId: 'a'.repeat(24), star: true, tagNames: ['person'] } },
  {
    type: 'detection',
    data: {
      source: { runId: 'r' },
      coordinateSpace: 'normalized',
      tracks: [{ id: '1', boxes: [{ frame: 0, x: 0, y: 0, w: 0.5, h: 0.5 }] }],
    },
  },
];

describe('the files in schemas/', () => {
  test.each(Object.entries(schemaFiles()))('%s is up to date; `npm run schemas` writes it', (name, text) => {
    expect(read(`schemas/${name}`)).toBe(text);
  });

  test.each(['stagewire.yaml', 'lib/cli/starter/stagewire.yaml'])(
    '%s names the configuration schema, and fits it',
    (file) => {
      expect(read(file)).toMatch(/^# yaml-language-server: \$schema=\S+schemas\/configuration.json\n/);
      expect(faultsBy('configuration', parse(read(file)))).toEqual([]);
    },
  );

  test("the configuration's schema marks a wrong key or value, and not an id of digits", () => {
    const withStage = (stage) => ({
      workflows: { definitions: { a: { id: 123, stages: [{ operation: 'b', ...stage }] } } },
    });
    expect(faultsBy('configuration', withStage({ timeout: 30 }))).toEqual([]);
    expect(faultsBy('configuration', withStage({ dispatsh: 'always' }))).toEqual([
      expect.stringContaining('additional'),
    ]);
    expect(faultsBy('configuration', withStage({ dispatch: 'never' }))).toEqual([expect.stringContaining('/dispatch')]);
  });
});

describe('the running API', () => {
  let stack;
  let receiver;
  let document;
  beforeAll(async () => {
    receiver = await startReceiver(({ invocation }) => (invocation.stage.operation === 'down' ? 503 : 202));
    const condition = { path: 'results.ask.decision', op: 'eq', value: 'never' };
    const stages = [{ operation: 'ask' }, { operation: 'down' }, after('tell', { operation: 'ask', condition })];
    const forwarder = webhooks(receiver.url, { ask: { includeSignedUrl: true }, down: {}, tell: {} });
    forwarder.bindings.push(...selfService({ own: {}, told: { completionMode: 'delivered' } }).bindings);
    stack = await startStack({
      tenantWorkflows: {},
      workflows: {
        definitions: { all: manual(...stages), own: manual({ operation: 'own' }), told: manual({ operation: 'told' }) },
      },
      forwarder,
    });
    document = (await stack.request('GET', '/openapi.json', { token: null })).body;
  });
  afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

  test('serves its description without a token', () => {
    expect(document).toEqual(JSON.parse(read('schemas/openapi.json')));
  });

  test('sends invocations that fit their schema', async () => {
    const { invocation } = await receiver.first(await stack.launch('all'), 'ask');
    expect(faultsBy('invocation', invocation)).toEqual([]);
    expect(faultsBy('invocation', { ...invocation, stage: {} })).toHaveLength(1);
  });

  test.each([
    [{ result: { a: 1 }, payload: null }, true],
    [{ payload: { blocks: BLOCKS } }, true],
    [{}, false],
    [{ result: {}, payload: { blocks: [] } }, false],
    [{ payload: { blocks: [{ type: 'marker', data: { name: 'a' } }] } }, false],
    [{ payload: { blocks: [{ type: 'poem', data: {} }] } }, false],
  ])("agrees with the result's schema: case %#", async (channel, valid) => {
    const { status } = await stack.callback(await stack.launch('all'), 'ask', channel);
    expect([status, faultsBy('result', resultBody('ask', channel)).length === 0]).toEqual([valid ? 202 : 400, valid]);
  });

  test('answers on every route as the document says', async () => {
    const ajv = newAjv({ strict: false });
    const components = closed(document.components);
    const expectFit = (schema, value) =>
      expect(ajv.validate({ ...schema, components }, value), ajv.errorsText()).toBe(true);
    const seen = new Set();
    async function check(status, method, path, options = {}) {
      const response = await stack.request(method, path, options);
      expect(response.status, `${method} ${path}: ${response.text}`).toBe(status);
      const template = Object.keys(document.paths).find((candidate) => matchPath(candidate, path.split('?')[0]));
      const { operationId, responses, requestBody } = document.paths[template][method.toLowerCase()];
      const type = response.headers.get('content-type').split(';')[0];
      const content = status === 204 ? responses[status] : responses[status]?.content[type];
      expect(content, `${operationId} documents ${status}`).toBeDefined();
      if (content.schema) expectFit(content.schema, response.body);
      if (requestBody && status < 300) expectFit(requestBody.content['application/json'].schema, options.body);
      seen.add(`${operationId} ${status}`);
      return response.body;
    }

    const body = handOff({ origin: 'manual', workflowId: 'all', sourceRef: 'case-1' });
    const [{ runId }] = (await check(202, 'POST', '/workflows/runs', { body })).runs;
    const run = `/workflows/runs/${runId}`;
    const result = { body: resultBody('ask', { payload: { blocks: BLOCKS } }) };
    const failure = { body: { reason: 'no model' } };
    await stack.stage(runId, 'down', ({ attempts }) => attempts.length > 0);
    await check(200, 'GET', run);
    await check(200, 'GET', `${run}/stages/ask/media`);
    await check(200, 'POST', `${run}/stages/ask/heartbeat`, { body: { progress: 0.5, message: 'half' } });
    await check(200, 'GET', run);
    await check(403, 'GET', `${run}/stages/down/media`);
    await check(404, 'GET', `${run}/stages/ask/result`);
    await check(409, 'POST', `${run}/stages/ask/retry`);
    await check(401, 'POST', run, { ...result, token: 'wrong' });
    await check(413, 'POST', run, { body: ' '.repeat(1_048_577) });
    await check(400, 'POST', run, { body: '{' });
    await check(404, 'POST', `/workflows/runs/${'0'.repeat(24)}`, result);
    await check(202, 'POST', run, result);
    await check(200, 'POST', run, result);
    await check(409, 'POST', run, { body: resultBody('ask', { result: {} }) });
    await check(202, 'POST', `${run}/stages/down/failure`, failure);
    await check(200, 'POST', `${run}/stages/down/failure`, failure);
    await check(410, 'POST', run, { body: resultBody('down', { result: {} }) });
    await stack.ended(runId);
    await check(200, 'GET', run);
    await check(200, 'GET', `${run}/stages/ask/result`);
    expect((await check(200, 'GET', `/media?key=${body.key}`)).detections).toHaveLength(1);
    await check(400, 'GET', '/media');
    expect((await check(200, 'GET', '/markers?device=gate')).markers).toHaveLength(1);
    await check(400, 'GET', '/markers?camera=gate');
    await check(409, 'POST', `${run}/cancel`);
    await check(202, 'POST', `${run}/stages/down/retry`);
    await check(200, 'POST', `${run}/cancel`);
    await check(200, 'GET', '/workflows/runs?limit=1');
    await check(400, 'GET', '/workflows/runs?state=asleep');
    await check(400, 'POST', '/workflows/runs', { body: { ...body, workflowId: 'none' } });
    await check(403, 'POST', '/workflows/runs', { body, token: (await stack.issue({ keyPrefix: 'other/' })).token });
    await check(200, 'GET', `/media/url?key=${body.key}`);
    await check(404, 'GET', '/media/url?key=other');
    const headers = { 'stagewire-organisation': 'acme', 'stagewire-project': 'yard' };
    const asOperator = { ...(await stack.issueOperator()), headers };
    const replay = (more) => ({ ...asOperator, body: { workflowId: body.workflowId, ...more } });
    await check(400, 'POST', `${run}/replay`, replay());
    await check(200, 'POST', `${run}/replay`, replay({ deliver: [], dryRun: true }));
    await check(202, 'POST', `${run}/replay`, replay({ deliver: [] }));
    await check(202, 'DELETE', `/media?key=${body.key}`);
    const own = '/destinations/own';
    const webhook = { provider: 'webhook', url: receiver.url, headers: { 'X-Api-Key': 'k' }, timeout: '5s' };
    await check(404, 'PUT', '/destinations/ask', { body: webhook });
    await check(400, 'PUT', own, { body: { provider: 'webhook' } });
    await check(201, 'PUT', own, { body: webhook });
    await check(200, 'PUT', own, { body: webhook });
    await check(200, 'PATCH', own, { body: { rateLimit: 0.5 } });
    await check(200, 'GET', own);
    await check(200, 'GET', '/destinations');
    await check(200, 'POST', `${own}/test`, { body: {} });
    await check(200, 'POST', `${own}/rotate-secret`, { body: { keepOldFor: '1h' } });
    await check(200, 'POST', `${own}/pause`);
    const rule = '/workflows/definitions/rule';
    const definition = { triggers: [{ conditions: [{ op: 'any', conditions: [{ path: 'key', op: 'exists' }] }] }] };
    await check(200, 'GET', '/workflows/catalog');
    for (const status of [201, 200]) await check(status, 'PUT', rule, { body: {} });
    await check(400, 'PUT', rule, { body: { stages: [{ operation: 'closed' }] } });
    await check(412, 'PUT', rule, { body: {}, headers: { 'if-match': '"1"' } });
    await check(200, 'GET', rule);
    await check(200, 'GET', '/workflows/definitions');
    await check(204, 'DELETE', rule);
    await check(200, 'POST', '/workflows/explain', { body: { definition, handOff: handOff() } });
    await check(200, 'GET', '/workflows/recordings');
    await check(201, 'PUT', '/devices/dock', { body: { deviceName: 'Dock', siteIds: ['north'] } });
    await check(200, 'PUT', '/devices/dock', { body: { groupIds: ['outdoor'] } });
    await check(200, 'GET', '/devices/dock');
    await check(200, 'GET', '/devices');
    await check(204, 'DELETE', '/devices/dock');
    await check(404, 'GET', '/devices/dock');
    await check(200, 'GET', '/overview', await stack.issueOperator());
    await check(401, 'GET', '/overview');
    await check(200, 'POST', `${own}/resume`);
    await check(200, 'POST', `${own}/recover`, { body: { since: '1h' } });
    await check(200, 'PUT', own, { body: { provider: 'pull' } });
    const pulled = await stack.launch('own');
    await stack.stage(pulled, 'own', ({ held }) => held);
    await check(200, 'GET', `/workflows/runs/${pulled}`);
    const claim = { body: { operation: 'own', waitSeconds: 20 } };
    expect((await check(200, 'POST', '/workflows/invocations/claim', claim)).claims).toHaveLength(1);
    await check(202, 'POST', `/workflows/runs/${pulled}/stages/own/failure`, failure);
    await expect.poll(async () => (await check(200, 'GET', own)).health.state).toBe('failing');
    expect((await check(200, 'GET', `${own}/deliveries`)).deliveries).toHaveLength(1);
    await check(200, 'GET', `${own}/deliveries/${pulled}`);
    await check(202, 'POST', `${own}/deliveries/${pulled}/retry`);
    await check(409, 'POST', `${own}/deliveries/${pulled}/retry`);
    await check(201, 'PUT', '/destinations/told', { body: { provider: 'pull' } });
    const told = await stack.launch('told');
    const [{ dispatchId }] = (
      await check(200, 'POST', '/workflows/invocations/claim', { body: { ...claim.body, operation: 'told' } })
    ).claims;
    for (const status of [202, 200])
      await check(status, 'POST', `/workflows/runs/${told}/stages/told/ack`, { body: { dispatchId } });
    await check(200, 'GET', '/usage');
    await check(200, 'GET', '/tenants', asOperator);
    await check(200, 'PUT', '/tenants/acme/limits', { ...asOperator, body: { runsPerDay: 1000 } });
    await check(200, 'GET', '/tenants/acme/limits', asOperator);
    await check(204, 'DELETE', own);
    await check(404, 'GET', own);
    const { id } = await check(201, 'POST', '/tokens', { body: { scopes: ['workflow-runs.update'] } });
    await check(403, 'POST', '/tokens', { body: { scopes: ['media.read'] } });
    await check(200, 'GET', '/tokens');
    await check(200, 'GET', '/tokens/self');
    await check(204, 'DELETE', `/tokens/${id}`);
    await check(200, 'GET', '/openapi.json');
    await check(200, 'GET', '/console');

    const successes = Object.values(document.paths)
      .flatMap(Object.values)
      .flatMap(({ operationId, responses }) => Object.keys(responses).map((status) => `${operationId} ${status}`))
      .filter((answer) => / 2\d\d$/.test(answer));
    expect(successes.filter((answer) => !seen.has(answer))).toEqual([]);
  });
});
