import { randomUUID } from 'node:crypto';
import { DynamoDBClient, ScanCommand } from '@aws-sdk/client-dynamodb';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { storedDestinationId } from '../../lib/destinations/store.ts';
import { createTable } from '../../lib/platform/table.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, selfService, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

const PATH = '/destinations/analyse';
let stack;
let receiver;

beforeAll(async () => {
  receiver = await startReceiver(({ path, headers }, response) => {
    if (path.startsWith('/echo')) response.writeHead(400).end(JSON.stringify([path, headers['x-api-key']]));
    return path === '/down' ? 503 : 202;
  });
  const forwarder = webhooks(`${receiver.url}/file`, { fixed: {}, analyse: { organisationId: 'managed' } });
  forwarder.bindings.push(...selfService({ analyse: { retryDelays: ['1s'], maxRetries: 60 } }).bindings);
  stack = await startStack({
    workflows: { definitions: { analyse: manual({ operation: 'analyse' }), fixed: manual({ operation: 'fixed' }) } },
    forwarder,
  });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const hook = (path = '/', rest = {}) => ({ provider: 'webhook', url: receiver.url + path, ...rest });
const send = (who, method, body?, path = PATH) => stack.request(method, path, { ...who, body });
const deliver = async (who) => receiver.first(await stack.launch('analyse', {}, who));

async function onboard(body = hook(), tenant?) {
  const who = await stack.newTenant(tenant);
  const put = await send(who, 'PUT', body);
  expect(put.status, put.text).toBe(201);
  return { ...who, secret: put.body.signingSecret };
}

/** Sends a test invocation, and returns it as it arrived. */
async function sample(who) {
  expect((await send(who, 'POST', undefined, `${PATH}/test`)).body).toMatchObject({
    outcome: 'delivered',
    status: 202,
  });
  return receiver.requests.findLast(({ headers }) => headers['stagewire-test'] === 'true');
}

function signedWith(secret, { text, headers }) {
  try {
    return Boolean(new Webhook(secret).verify(text, headers));
  } catch {
    return false;
  }
}

describe('a stage of a self-service binding', () => {
  test('is skipped while the tenant has no destination', async () => {
    const who = await stack.newTenant();
    const run = await stack.ended(await stack.launch('analyse', {}, who), who);
    expect(run).toMatchObject({ state: 'noResult', stages: [{ state: 'skipped' }] });
    expect(run.stages[0].reason).toMatch(/has set a destination/);
    expect((await send(who, 'GET', undefined, '/destinations')).body).toEqual({
      destinations: [],
      operations: [{ operation: 'analyse', fields: ['seen'] }],
      ofOrganisation: [],
      trust: expect.objectContaining({ externalId: expect.any(String) }),
    });
  });

  test("goes, signed, to the project's destination, else to its organisation's", async () => {
    const organisationId = randomUUID();
    const organisation = await onboard(hook('/organisation'), { organisationId, projectId: '*' });
    const yard = await onboard(hook('/yard'), { organisationId, projectId: 'yard' });
    const [own, inherited] = [
      await deliver(yard),
      await deliver(await stack.newTenant({ organisationId, projectId: 'b' })),
    ];
    expect([own.path, inherited.path]).toEqual(['/yard', '/organisation']);
    expect([signedWith(yard.secret, own), signedWith(organisation.secret, inherited)]).toEqual([true, true]);
    expect(own.invocation.data).toEqual({ seen: ['person'] });
    expect((await stack.callback(inherited.invocation.runId, 'analyse', { result: {} }, organisation)).status).toBe(
      202,
    );
  });

  test('follows a move while it is in flight, and fails when its destination is deleted', async () => {
    const [moving, leaving] = [await onboard(hook('/down')), await onboard(hook('/down'))];
    const [moved, left] = (await Promise.all([moving, leaving].map(deliver))).map(({ invocation }) => invocation.runId);
    await send(moving, 'PATCH', { url: `${receiver.url}/moved` });
    expect((await send(leaving, 'DELETE')).status).toBe(204);
    await until(() => receiver.of(moved).some(({ path }) => path === '/moved'));
    expect((await stack.ended(left, leaving)).stages[0]).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('deleted'),
    });
  });

  test('is closed to a tenant whose more specific binding names a destination of the file', async () => {
    const who = await stack.newTenant({ organisationId: 'managed', projectId: 'yard' });
    for (const path of [PATH, '/destinations/fixed', '/destinations/none']) {
      expect((await send(who, 'PUT', hook(), path)).body.code).toBe('operation_not_found');
    }
  });
});

describe('the signing secret', () => {
  test('is shown once, and outlasts a PUT', async () => {
    const who = await onboard();
    const again = await send(who, 'PUT', hook('/again'));
    expect([again.status, again.body.signingSecret, again.body.secrets]).toEqual([200, undefined, ['signingSecret']]);
    const received = await sample(who);
    expect([received.path, received.invocation.callback, signedWith(who.secret, received)]).toEqual([
      '/again',
      undefined,
      true,
    ]);
  });

  test('is rotated with no delivery that a receiver of either secret would refuse', async () => {
    const who = await onboard();
    const seen = [await deliver(who)];
    const { signingSecret } = (await send(who, 'POST', undefined, `${PATH}/rotate-secret`)).body;
    await until(async () => seen.push(await deliver(who)) && signedWith(signingSecret, seen.at(-1)));
    expect(seen.filter((received) => !signedWith(who.secret, received))).toEqual([]);
  });

  test('loses no rotation to other writes, and old ones sign for as long as was asked', async () => {
    const who = await onboard();
    const rotate = async (body?) => (await send(who, 'POST', body, `${PATH}/rotate-secret`)).body.signingSecret;
    const writes = [1, 2, 3].flatMap((n) => [
      send(who, 'PUT', hook(`/${n}`, { headers: { 'X-Api-Key': `${n}` } })),
      send(who, 'PATCH', { rateLimit: n }),
    ]);
    const secrets = [who.secret, ...(await Promise.all([rotate(), rotate(), rotate()]))];
    expect((await Promise.all(writes)).map(({ status }) => status)).toEqual(Array(6).fill(200));
    const during = await sample(who);
    expect(secrets.map((secret) => signedWith(secret, during))).toEqual([true, true, true, true]);
    expect(during.path).toBe(`/${during.headers['x-api-key']}`);

    const last = await rotate({ keepOldFor: '0s' });
    const after = await sample(who);
    expect([...secrets, last].map((secret) => signedWith(secret, after))).toEqual([false, false, false, false, true]);
  });
});

describe('a tenant is not trusted', () => {
  test('a patch cannot send stored credentials to another host', async () => {
    const who = await onboard(hook('/', { headers: { 'X-Api-Key': 'k' } }));
    const url = 'https://elsewhere.example/';
    expect((await send(who, 'PATCH', { url })).body.detail).toMatch(/give headers.X-Api-Key again/);
    expect((await send(who, 'PATCH', { url, headers: { 'X-Api-Key': 'new' } })).body).toMatchObject({ url });
  });

  test('its tests are limited, and no other tenant is affected', async () => {
    const [who, other] = [await onboard(), await onboard()];
    const answers = await Promise.all(Array.from({ length: 12 }, () => send(who, 'POST', undefined, `${PATH}/test`)));
    const refused = answers.filter(({ status }) => status === 429);
    expect(refused.map(({ body }) => body.detail)).toEqual(Array(2).fill(expect.stringContaining('10 tests a minute')));
    await sample(other);
  });

  test('its secrets are in no item, answer, attempt or log line, and each change is audited', async () => {
    const planted = ['header-9f8e7d6c5b4a', 'query-1a2b3c4d5e6f', 'client-0a9b8c7d6e5f'];
    const who = await onboard(hook(`/echo?key=${planted[1]}`, { headers: { 'X-Api-Key': planted[0] } }));
    const run = await stack.ended(await stack.launch('analyse', {}, who), who);
    expect(run.stages[0].attempts[0].error).toContain('[secret]');
    const oauth2 = { tokenUrl: 'https://id.example/token', clientId: 'id', clientSecret: planted[2] };
    const answers = [
      await send(who, 'POST', undefined, `${PATH}/test`),
      await send(who, 'PATCH', { oauth2: { ...oauth2, typo: 1 } }),
      await send(who, 'PATCH', { oauth2 }),
      await send(who, 'GET'),
      await send(who, 'GET', undefined, '/destinations'),
    ];
    expect(answers.map(({ status }) => status)).toEqual([200, 400, 200, 200, 200]);
    const audited = () => stack.logs.filter((line) => line.includes('"audit"') && line.includes(who.record.id));
    await until(() => audited().length === 2);
    expect(audited().map((line) => JSON.parse(line))).toMatchObject([
      { action: 'destination.created', actor: who.record.id, subject: 'analyse', ...who.tenant },
      { action: 'destination.patched', detail: 'oauth2' },
    ]);

    const { Items } = await new DynamoDBClient(stack.aws).send(new ScanCommand({ TableName: stack.outputs.TableName }));
    const calls = stack.calls.map(({ input }) => input);
    const everything = JSON.stringify([Items, run, answers, stack.logs, calls, stack.live.deployment.resources]);
    expect([...planted, who.secret].filter((secret) => everything.includes(secret))).toEqual([]);
  });

  test("a ciphertext copied to another tenant's item does not decrypt, and a PUT mends it", async () => {
    const [victim, other] = [await onboard(hook('/victim')), await onboard()];
    const table = createTable(stack.outputs.TableName, stack.aws);
    const itemOf = ({ tenant }) =>
      table.get({ pk: `dest#${storedDestinationId({ tenant, operation: 'analyse' })}`, sk: 'config' });
    await table.put({ ...(await itemOf(other)), sealed: (await itemOf(victim)).sealed });
    const run = await stack.ended(await stack.launch('analyse', {}, other), other);
    const tested = await send(other, 'POST', undefined, `${PATH}/test`);
    const patched = await send(other, 'PATCH', { timeout: '1s' });
    for (const said of [run.stages[0].reason, tested.body.error, patched.body.detail])
      expect(said).toMatch(/not decrypt/);
    expect(receiver.requests.filter(({ path }) => path === '/victim')).toEqual([]);
    expect((await send(other, 'PUT', hook())).body.signingSecret).toMatch(/^whsec_/);
  });

  test("only the operator reaches the file's destinations", async () => {
    const path = '/destinations/test%2Fhook/test';
    expect((await send(await stack.newTenant(), 'POST', undefined, path)).status).toBe(404);
    expect((await send(await stack.issueOperator(), 'POST', undefined, path)).body.outcome).toBe('delivered');
    expect(receiver.requests.at(-1).path).toBe('/file');
  });
});
