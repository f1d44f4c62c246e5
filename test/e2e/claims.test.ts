import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { fileDestinationId } from '../../lib/destinations/directory.ts';
import { createWorker, poll } from '../../lib/sdk/worker.ts';
import { resultBody, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

// Workers that pull, that send heartbeats, and that answer with their result.

let stack;
let receiver;
const scripts = new Map();

beforeAll(async () => {
  receiver = await startReceiver((request, response) => scripts.get(request.invocation.traceId)?.(request, response));
  const inputs = { inputs: { path: 'inputs' } };
  const bindings = {
    pulled: { integration: 'inside', destination: 'box', fields: inputs, includeSignedUrl: true },
    brief: { integration: 'inside', destination: 'brief', maxRetries: 1, retryDelays: [0] },
    told: { integration: 'inside', destination: 'box', completionMode: 'delivered' },
    handed: {
      integration: 'inside',
      destination: 'brief',
      completionMode: 'delivered',
      maxRetries: 20,
      retryDelays: [0],
    },
    bulky: {
      integration: 'inside',
      destination: 'box',
      fields: Object.fromEntries([...'abcdef'].map((name) => [name, inputs.inputs])),
    },
    beating: { integration: 'web', destination: 'beating', retryDelays: [0] },
    answering: { integration: 'web', destination: 'answering', retryDelays: [0] },
    own: { selfService: true },
  };
  stack = await startStack({
    workflows: {
      definitions: Object.fromEntries(Object.keys(bindings).map((operation) => [operation, manual({ operation })])),
    },
    forwarder: {
      integrations: {
        inside: { provider: 'pull', destinations: { box: {}, brief: { heartbeatTimeout: '1s' } } },
        web: {
          provider: 'webhook',
          destinations: {
            beating: { url: receiver.url, heartbeatTimeout: '2s' },
            answering: { url: receiver.url, resultInResponse: true },
          },
        },
      },
      bindings: Object.entries(bindings).map(([operation, binding]) => ({ operation, ...binding })),
    },
  });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const ask = (body, options = {}) => stack.request('POST', '/workflows/invocations/claim', { body, ...options });
const claim = async (operation, body = {}, options?) =>
  (await ask({ operation, waitSeconds: 20, ...body }, options)).body.claims;
const report = (runId, operation, kind, body) =>
  stack.request('POST', `/workflows/runs/${runId}/stages/${operation}/${kind}`, { body });

const ack = ({ invocation, dispatchId }, options?) =>
  stack.request('POST', `/workflows/runs/${invocation.runId}/stages/${invocation.stage.operation}/ack`, {
    body: { dispatchId },
    ...options,
  });

function launch(workflow, script?) {
  const traceId = randomUUID();
  scripts.set(traceId, script);
  return stack.launch(workflow, { traceId });
}

describe('a pull destination', () => {
  test('holds a stage until it is claimed, and builds its invocation then', async () => {
    const runId = await launch('pulled');
    expect(await stack.stage(runId, 'pulled', ({ held }) => held)).toMatchObject({
      held: { cause: 'pull' },
      destination: 'inside/box',
    });
    const [{ invocation, dispatchId, leaseUntil, ...more }] = await claim('pulled');
    expect(more).toEqual({ recordedAt: 1790258400, origin: 'manual' });
    expect(invocation).toMatchObject({
      runId,
      data: { inputs: { classify: {} } },
      callback: { url: `${stack.apiUrl}/workflows/runs/${runId}` },
    });
    expect([invocation.media.signedUrl, dispatchId]).toEqual([
      expect.stringContaining('X-Amz-Signature'),
      expect.stringMatching(/^dsp_/),
    ]);
    expect(Date.parse(leaseUntil) - Date.now()).toBeGreaterThan(60_000);
    expect([
      await claim('pulled', { waitSeconds: 0 }),
      (await stack.callback(runId, 'pulled', { result: {} })).status,
    ]).toEqual([[], 202]);
  });

  test('gives each stage to one of several workers, oldest first', async () => {
    const runIds = await pLimit(1).map(Array.from({ length: 20 }), () => launch('told'));
    await until(
      async () => (await stack.stores.backlog.read(fileDestinationId('inside.box'), { limit: 99 })).length === 20,
    );
    expect((await claim('told', { max: 3 })).map(({ invocation }) => invocation.runId)).toEqual(runIds.slice(0, 3));
    const claimed = [];
    const work = async () => {
      while (claimed.length < 17) claimed.push(...(await claim('told', { max: 2, waitSeconds: 0 })));
    };
    await Promise.all(Array.from({ length: 8 }, work));
    expect(claimed.map(({ invocation }) => invocation.runId).sort()).toEqual(runIds.slice(3).sort());
  });

  test("no token claims another tenant's work, and an organisation's claims its projects'", async () => {
    const runId = await launch('told');
    await stack.stage(runId, 'told', ({ held }) => held);
    for (const tenant of [
      { ...TENANT, projectId: 'dock' },
      { ...TENANT, organisationId: 'globex' },
    ]) {
      expect(await claim('told', { waitSeconds: 0 }, await stack.issue({ tenant }))).toEqual([]);
    }
    const wide = await stack.issue({ tenant: { ...TENANT, projectId: '*' }, allProjects: true });
    expect(await claim('told', {}, wide)).toMatchObject([{ invocation: { runId } }]);
  });

  test("an organisation's token is told how to reach a project's own destination", async () => {
    const wide = await stack.issue({ tenant: { organisationId: 'chain', projectId: '*' }, allProjects: true });
    const { body } = await stack.request('POST', '/workflows/invocations/claim', {
      ...wide,
      body: { operation: 'own' },
    });
    expect(body.detail).toMatch(/no pull destination.*For a project's own, use its token/);
  });

  test('a claim that falls silent is offered again, until the retries are used up', async () => {
    const runId = await launch('brief');
    const [[first], [second]] = [await claim('brief'), await claim('brief')];
    expect([second.invocation.runId, second.dispatchId === first.dispatchId]).toEqual([runId, false]);
    // The first worker wakes up, and cannot end what is now the second's.
    for (const kind of ['heartbeat', 'failure']) {
      expect((await report(runId, 'brief', kind, { reason: 'late', dispatchId: first.dispatchId })).status).toBe(410);
    }
    const { stages } = await stack.ended(runId);
    expect(stages[0].attempts.map(({ outcome }) => outcome)).toEqual(['delivered', 'retrying', 'delivered', 'failed']);
    expect(stages[0].reason).toMatch(/^the worker sent no heartbeat for \ds, and no attempt is left$/);
  });

  test('in delivered mode, a claim that is not acknowledged goes to another worker', async () => {
    const runId = await launch('handed');
    const claimer = await stack.issue({ scopes: ['workflow-runs.claim'] });
    const [[lost], [taken]] = [await claim('handed'), await claim('handed')];
    expect([taken.invocation.runId, (await ack(lost, claimer)).status]).toEqual([runId, 410]);
    // Its lease is short, so a slow machine may need a further claim.
    let acknowledged = taken;
    while ((await ack(acknowledged, claimer)).status !== 202) [acknowledged] = await claim('handed');
    expect((await ack(acknowledged, claimer)).body.status).toBe('duplicate');
    expect(await stack.run(runId)).toMatchObject({ state: 'completed', results: { handed: { delivered: true } } });
  });

  test('the SDK keeps such a claim with only the scope to claim, and acknowledges it after the work', async () => {
    const runId = await launch('handed');
    const { token } = await stack.issue({ scopes: ['workflow-runs.claim'] });
    const seen = [];
    const worker = createWorker(
      { callbackOrigin: stack.apiUrl, token, log() {} },
      async (_invocation, { recordedAt, origin }) => {
        seen.push([(await stack.stage(runId, 'handed', ({ heartbeat }) => heartbeat)).state, recordedAt, origin]);
      },
    );
    const { stop } = poll(worker, { operation: 'handed', idleMs: 100 });
    expect((await stack.ended(runId).finally(stop)).state).toBe('completed');
    expect(seen[0]).toEqual(['dispatched', 1790258400, 'manual']);
  });

  test('a stage that waits for a result takes no acknowledgement, and no heartbeat under the scope to claim', async () => {
    const runId = await launch('pulled');
    const [claimed] = await claim('pulled');
    const claimer = await stack.issue({ scopes: ['workflow-runs.claim'] });
    expect((await ack(claimed)).body.code).toBe('not_claimed_stage');
    const heartbeat = await stack.request('POST', `/workflows/runs/${runId}/stages/pulled/heartbeat`, claimer);
    expect(heartbeat.body.code).toBe('insufficient_scope');
  });

  test('a claim past the ten that wait is answered at once', async () => {
    const own = await stack.newTenant();
    for (let n = 0; n < 10; n++) await stack.stores.waitingClaims.enter(own.tenant, Date.now() + 600_000);
    const { body, headers } = await ask({ operation: 'pulled', waitSeconds: 20 }, own);
    expect([body, headers.get('retry-after')]).toEqual([{ claims: [] }, '1']);
  });

  test('an answer stays within its limit, and an invocation that no answer holds fails its stage', async () => {
    const launchWith = (bytes) => stack.launch('bulky', { inputs: { pad: 'x'.repeat(bytes) } });
    const runIds = [await launchWith(1_000_000), await launchWith(500_000), await launchWith(500_000)];
    const rows = () => stack.stores.backlog.read(fileDestinationId('inside.box'), { limit: 99 });
    await until(async () => (await rows()).length === 3);
    const answers = [await claim('bulky', { max: 10 }), await claim('bulky', { max: 10 })];
    expect(answers.map((claims) => claims.map(({ invocation }) => invocation.runId))).toEqual([
      [runIds[1]],
      [runIds[2]],
    ]);
    expect((await stack.run(runIds[0])).stages[0].reason).toContain('for one that is pulled');
  });

  test('a tenant stores one, sees its backlog, and moves it to a webhook', async () => {
    expect((await ask({ operation: 'own' })).body.code).toBe('destination_not_found');
    expect((await stack.request('PUT', '/destinations/own', { body: { provider: 'pull' } })).status).toBe(201);
    await until(async () => (await ask({ operation: 'own' })).status === 200);
    const runId = await launch('own');
    await stack.stage(runId, 'own', ({ held }) => held);
    await expect
      .poll(async () => (await stack.request('GET', '/destinations/own')).body.health)
      .toMatchObject({
        held: 1,
        lastClaimAt: expect.any(String),
      });
    await stack.request('PUT', '/destinations/own', { body: { provider: 'webhook', url: receiver.url } });
    expect((await receiver.first(runId)).headers).toHaveProperty('webhook-signature');
  });

  test.each([
    [{}, 'operation'],
    [{ operation: 'told', max: 11 }, 'max'],
    [{ operation: 'told', waitSeconds: 21 }, 'waitSeconds'],
  ])('refuses %j', async (body, field) =>
    expect((await ask(body)).body).toMatchObject({ status: 400, detail: expect.stringContaining(field) }),
  );
});

describe('heartbeats', () => {
  test('keep a stage with its worker, and silence has it delivered again', async () => {
    const runId = await launch('beating');
    const { headers } = await receiver.first(runId);
    const dispatchId = headers['stagewire-dispatch-id'];
    const firstLease = (await stack.stage(runId, 'beating', ({ leaseUntil }) => leaseUntil)).leaseUntil;
    await until(async () => {
      const { body } = await report(runId, 'beating', 'heartbeat', { progress: 0.5, message: 'half', dispatchId });
      return Date.parse(body.leaseUntil) > Date.parse(firstLease) + 3000;
    });
    expect([receiver.of(runId).length, (await stack.run(runId)).stages[0].heartbeat]).toMatchObject([
      1,
      { progress: 0.5, message: 'half' },
    ]);

    const again = await until(() => receiver.of(runId)[1]);
    expect(again.headers['stagewire-dispatch-id']).not.toBe(dispatchId);
    expect(again.headers).toMatchObject({ 'stagewire-recorded-at': '1790258400', 'stagewire-origin': 'manual' });
    await stack.callback(runId, 'beating', { result: {} });
    expect((await report(runId, 'beating', 'heartbeat')).body).toMatchObject({ status: 410, code: 'stage_closed' });
  });

  test('that race are all answered with 200', async () => {
    const runId = await launch('answering');
    await receiver.first(runId);
    const answers = await Promise.all(Array.from({ length: 100 }, () => report(runId, 'answering', 'heartbeat', {})));
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]));
  });

  test('a manual retry has a new webhook-id, and the same Idempotency-Key', async () => {
    const own = await stack.newTenant();
    await stack.request('PUT', '/destinations/own', { ...own, body: { provider: 'webhook', url: receiver.url } });
    const runId = await stack.launch('own', {}, own);
    const { headers, invocation } = await receiver.first(runId);
    for (const kind of ['failure', 'retry']) {
      await stack.request('POST', `/workflows/runs/${runId}/stages/own/${kind}`, { ...own, body: { reason: 'no' } });
    }
    const again = (await until(() => receiver.of(runId)[1])).headers;
    expect([headers['webhook-id'], again['idempotency-key']]).toEqual([invocation.executionId, invocation.executionId]);
    expect(again['webhook-id']).toBe(again['stagewire-dispatch-id']);
  });

  test('a report on an earlier dispatch changes nothing', async () => {
    const runId = await launch('answering');
    const stale = { reason: 'no', dispatchId: (await receiver.first(runId)).headers['stagewire-dispatch-id'] };
    expect((await report(runId, 'answering', 'heartbeat', { progress: 2 })).status).toBe(400);
    expect((await report(runId, 'answering', 'heartbeat')).body).toEqual({ leaseUntil: null });
    expect((await report(runId, 'answering', 'failure', stale)).status).toBe(202);
    await report(runId, 'answering', 'retry');
    expect((await until(() => receiver.of(runId)[1])).headers['stagewire-dispatch-id']).not.toBe(stale.dispatchId);
    for (const kind of ['failure', 'heartbeat'])
      expect((await report(runId, 'answering', kind, stale)).status).toBe(410);
    expect((await stack.callback(runId, 'answering', { result: {} })).status).toBe(202);
  });
});

describe('a result in the response', () => {
  const answering = (body) => (_request, response) =>
    void response.writeHead(200).end(typeof body === 'string' ? body : JSON.stringify(body));

  test('is a callback, up to its full size and with blocks', async () => {
    const blocks = [{ type: 'marker', data: { name: 'seen', startTimestamp: 1790258401, description: '' } }];
    const body = resultBody('answering', { payload: { blocks } });
    blocks[0].data.description = 'x'.repeat(1_048_576 - JSON.stringify(body).length);
    const { state, key } = await stack.ended(await launch('answering', answering(body)));
    expect([state, (await stack.request('GET', `/media?key=${key}`)).body.markers.length]).toEqual(['completed', 1]);
  });

  test.each([
    ['OK', 'is not JSON'],
    [{ decision: 'allow' }, 'schema must be'],
    [resultBody('other', { result: {} }), 'stage.operation must be "answering"'],
    [resultBody('answering', { result: { pad: 'x'.repeat(1_048_576) } }), 'over the limit of 1,048,576 bytes'],
  ])('that is none fails the stage: %#', async (body, cause) => {
    expect((await stack.ended(await launch('answering', answering(body)))).stages[0].reason).toContain(cause);
  });

  test('that breaks off is asked for again', async () => {
    const runId = await launch('answering', (request, response) => {
      if (receiver.of(request.invocation.runId).length > 1)
        return answering(resultBody('answering', { result: {} }))(request, response);
      response.writeHead(200, { 'content-length': 100 }).write('{"schema"', () => response.destroy());
    });
    expect((await stack.ended(runId)).stages[0].attempts.map(({ outcome }) => outcome)).toEqual([
      'retrying',
      'delivered',
    ]);
  });

  test('races a callback, and exactly one wins', async () => {
    const winners = await pLimit(4).map(Array.from({ length: 20 }), async (_, index) => {
      const posted = Promise.withResolvers();
      const runId = await launch('answering', async (request, response) => {
        // The first two settle who is first, and the others race.
        const { runId: own } = request.invocation;
        const turn = index === 1 ? stack.ended(own) : Promise.resolve();
        posted.resolve(turn.then(() => stack.callback(own, 'answering', { result: { by: 'callback' } })));
        if (index === 0) await posted.promise;
        answering(resultBody('answering', { result: { by: 'response' } }))(request, response);
      });
      const { by } = (await stack.ended(runId)).results.answering;
      expect((await posted.promise).status).toBe(by === 'callback' ? 202 : 409);
      return by;
    });
    expect(winners.slice(0, 2)).toEqual(['callback', 'response']);
  });
});
