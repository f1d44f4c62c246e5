import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { resultBody } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

const MiB = 1_048_576;
let stack;
let receiver;
const earlyStatuses = new Map();

beforeAll(async () => {
  receiver = await startReceiver(async ({ invocation: { runId, stage } }) => {
    if (stage.operation === 'early')
      earlyStatuses.set(runId, (await stack.callback(runId, 'early', { result: {} })).status);
  });
  stack = await startStack({
    workflows: {
      definitions: {
        ask: manual({ operation: 'ask' }, after('tell', 'ask')),
        alone: manual({ operation: 'ask' }),
        notify: manual({ operation: 'notify' }, after('tell', 'notify')),
        early: manual({ operation: 'early' }),
        inside: manual({ operation: 'ask' }, after('inside', 'ask')),
      },
    },
    forwarder: webhooks(receiver.url, {
      ask: {},
      early: {},
      notify: { completionMode: 'delivered', fields: {} },
      tell: { completionMode: 'delivered' },
    }),
  });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const post = (runId, body, options = {}) => stack.request('POST', `/workflows/runs/${runId}`, { body, ...options });
const tally = (responses) =>
  Object.fromEntries([...Map.groupBy(responses, ({ status }) => status)].map(([status, all]) => [status, all.length]));
/** A valid body of exactly `bytes`. */
const bodyOf = (bytes) => {
  const empty = JSON.stringify(resultBody('ask', { result: { pad: '' } }));
  return JSON.stringify(resultBody('ask', { result: { pad: 'x'.repeat(bytes - empty.length) } }));
};

describe('completion modes', () => {
  test('callback: delivery leaves the stage open, and the next stage reads the result', async () => {
    const runId = await stack.launch('ask', { key: 'yard/1790258400_gate.mp4', traceId: 'trace-1' });
    const { invocation } = await receiver.first(runId, 'ask');
    const open = await stack.stage(runId, 'ask', ({ attempts }) => attempts.length === 1);
    expect(open).toMatchObject({ state: 'dispatched', attempts: [{ outcome: 'delivered', status: 202 }] });
    expect(invocation).toEqual({
      schema: 'uug.ai/workflow-invocation/v1',
      executionId: open.executionId,
      runId,
      traceId: 'trace-1',
      workflow: { id: expect.stringMatching(/^[0-9a-f]{24}$/), name: 'ask' },
      stage: { operation: 'ask' },
      tenant: { organisationId: 'acme', projectId: 'yard' },
      media: { key: 'yard/1790258400_gate.mp4' },
      device: { key: 'gate', name: 'Yard gate', siteIds: ['north'] },
      data: { inputs: { classify: { properties: ['person'], objectCount: 1, details: [] } }, results: {} },
      callback: {
        url: `${stack.apiUrl}/workflows/runs/${runId}`,
        method: 'POST',
        resultSchema: 'uug.ai/workflow-result/v1',
      },
    });

    expect((await stack.callback(runId, 'ask', { result: { decision: 'allow' } })).status).toBe(202);
    expect((await receiver.first(runId, 'tell')).invocation.data.results).toEqual({ ask: { decision: 'allow' } });
    expect(await stack.ended(runId)).toMatchObject({ state: 'completed', results: { ask: { decision: 'allow' } } });
  });

  test('delivered: the confirmation is the result, and the invocation has neither callback nor data', async () => {
    const runId = await stack.launch('notify');
    const { invocation } = await receiver.first(runId, 'notify');
    expect(Object.keys(invocation)).not.toContain('callback');
    expect(Object.keys(invocation)).not.toContain('data');
    const { results } = (await receiver.first(runId, 'tell')).invocation.data;
    expect(results).toEqual({ notify: { delivered: true, executionId: invocation.executionId } });
    expect((await stack.callback(runId, 'notify', { result: {} })).body).toMatchObject({
      status: 409,
      code: 'not_callback_stage',
    });
  });

  test('a callback that arrives before the webhook has answered is accepted, and the attempt is still recorded', async () => {
    const runId = await stack.launch('early');
    expect(await until(() => earlyStatuses.get(runId))).toBe(202);
    expect((await stack.stage(runId, 'early', ({ attempts }) => attempts.length > 0)).state).toBe('resolved');
  });
});

describe('first result wins', () => {
  test('of 200 different results one is accepted, and the one downstream dispatch carries it', async () => {
    const runId = await stack.launch('ask');
    const responses = await Promise.all(
      Array.from({ length: 200 }, (_, n) => stack.callback(runId, 'ask', { result: { n } })),
    );
    expect(tally(responses)).toEqual({ 202: 1, 409: 199 });
    await stack.ended(runId);
    const winner = responses.findIndex(({ status }) => status === 202);
    expect(receiver.of(runId, 'tell').map(({ invocation }) => invocation.data.results.ask)).toEqual([{ n: winner }]);
    const dispatches = stack.calls.filter(
      ({ input }) => input.QueueUrl?.includes('-tell-') && input.MessageBody?.includes(runId),
    );
    expect(dispatches).toHaveLength(1);
  });

  test.each(['ask', 'alone'])(
    'of 200 copies of one result one is accepted, and the rest are repeats (%s)',
    async (workflow) => {
      const runId = await stack.launch(workflow);
      const responses = await Promise.all(
        Array.from({ length: 200 }, () => stack.callback(runId, 'ask', { result: { n: 1 } })),
      );
      expect(tally(responses)).toEqual({ 202: 1, 200: 199 });
      expect((await stack.ended(runId)).state).toBe('completed');
    },
  );

  test('key order, spacing and 1.0 for 1 make no difference, but a neighbouring big integer does', async () => {
    const runId = await stack.launch('alone');
    const send = async (result) =>
      (await post(runId, `{"schema":"uug.ai/workflow-result/v1","stage":{"operation":"ask"},"result":${result}}`))
        .status;
    expect(await send('{"a":1,"b":[9007199254740993]}')).toBe(202);
    expect(await send('{ "b": [ 9007199254740993.0 ], "a": 1.0 }')).toBe(200);
    expect(await send('{"a":1,"b":[9007199254740992]}')).toBe(409);
  });

  test('a winner whose write lost its answer still gets 202', async () => {
    const runId = await stack.launch('ask');
    await stack.stage(runId, 'ask', ({ attempts }) => attempts.length === 1);
    let lost = 0;
    // The first callback of each minute also writes to its destination's health.
    const writesRun = ({ operation, body }) => operation === 'UpdateItem' && body.includes(runId);
    const remove = stack.intercept((call) =>
      stack.functionOf(call) === 'callback' && writesRun(call) && lost++ === 0 ? { loseAnswer() {} } : undefined,
    );
    const { status } = await stack.callback(runId, 'ask', { result: {} });
    remove();
    expect([status, lost]).toEqual([202, 2]);
  });

  test('a store that fails gives 503 with Retry-After, and the retry is accepted', async () => {
    const runId = await stack.launch('alone');
    const refuse = { name: 'InternalFailure', message: 'on purpose' };
    const remove = stack.intercept((call) =>
      stack.functionOf(call) === 'callback' && call.operation === 'UpdateItem' ? { refuse } : undefined,
    );
    const failed = await stack.callback(runId, 'ask', { result: {} });
    remove();
    expect([failed.status, failed.headers.get('retry-after')]).toEqual([503, '1']);
    expect((await stack.callback(runId, 'ask', { result: {} })).status).toBe(202);
  });
});

describe('tokens', () => {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const tokens = {
    missing: async () => '',
    malformed: async () => 'not-a-token',
    unsigned: async () => `${encode({ alg: 'none', kid: 'k1' })}.${stack.token.split('.')[1]}.`,
    'badly signed': async () => `${stack.token.split('.').slice(0, 2).join('.')}.${'A'.repeat(43)}`,
    expired: async () => (await stack.issue({ expiresAt: Date.now() - 1 })).token,
    'wrongly scoped': async () => (await stack.issue({ scopes: ['workflow-runs.read'] })).token,
    async revoked() {
      const { token, record } = await stack.issue();
      await stack.stores.tokens.save({ ...record, revokedAt: Date.now() });
      return token;
    },
  };

  test.each(Object.keys(tokens))('a token that is %s gets 401, before any other refusal', async (kind) => {
    const runId = await stack.launch('alone');
    const token = await tokens[kind]();
    expect((await stack.callback(runId, 'ask', { result: {} }, { token })).status).toBe(401);
    expect((await post('nonsense', bodyOf(MiB + 1), { token })).status).toBe(401);
    expect((await stack.callback(runId, 'ask', { result: {} })).status).toBe(202);
  });

  test("another project's token gets the answer for no run at all", async () => {
    const runId = await stack.launch('alone');
    const { token } = await stack.issue({ tenant: { organisationId: 'acme', projectId: 'dock' } });
    const foreign = await stack.callback(runId, 'ask', { result: {} }, { token });
    expect(foreign.status).toBe(404);
    expect(foreign.text).toBe((await stack.callback('0'.repeat(24), 'ask', { result: {} })).text);
    expect((await stack.run(runId, { token })).status).toBe(404);
  });
});

describe('bodies', () => {
  const nested = (levels) =>
    JSON.stringify(resultBody('ask', { result: 0 })).replace(
      ':0',
      `:${'{"a":'.repeat(levels - 1)}1${'}'.repeat(levels - 1)}`,
    );

  test.each([
    ['one byte too large', bodyOf(MiB + 1), 413, 'too_large', '1,048,576'],
    ['too large once inflated', gzipSync(bodyOf(50 * MiB)), 413, 'too_large', '1,048,576'],
    ['cut off', '{"schema":', 400, 'invalid_json', 'not JSON'],
    ['empty', '', 400, 'invalid_json', 'empty'],
    ['not UTF-8', Buffer.from('{"é":1}', 'latin1'), 400, 'invalid_encoding', 'UTF-8'],
    ['65 levels deep', nested(65), 400, 'too_deep', '64'],
    [
      'of another schema',
      { ...resultBody('ask', { result: {} }), schema: 'v2' },
      400,
      'invalid_result',
      'schema must be',
    ],
    ['a list as the result', resultBody('ask', { result: [] }), 400, 'invalid_result', 'result must be an object'],
    ['with both channels', resultBody('ask', { result: {}, payload: { blocks: [] } }), 400, 'invalid_channels', 'both'],
    ['with neither channel', resultBody('ask', { result: null }), 400, 'invalid_channels', 'neither'],
    [
      'with a bad block',
      resultBody('ask', { payload: { blocks: [{ type: 'marker', data: { name: 'a' } }] } }),
      400,
      'invalid_block',
      'payload.blocks[0].data.startTimestamp',
    ],
    ['for a waiting stage', resultBody('tell', { result: {} }), 409, 'stage_not_dispatched', '"tell"'],
    ['for no stage', resultBody('constructor', { result: {} }), 409, 'stage_not_dispatched', '"constructor"'],
  ])('a body that is %s is refused, and leaves the stage open', async (_name, body, status, code, detail) => {
    const runId = await stack.launch('ask');
    const response = await post(runId, body);
    expect(response.headers.get('content-type')).toBe('application/problem+json');
    expect(response.body).toMatchObject({ status, code, detail: expect.stringContaining(detail) });
    expect((await stack.callback(runId, 'ask', { result: {} })).status).toBe(202);
  });

  const plain = JSON.stringify(resultBody('ask', { result: { price: '₹5' }, payload: null }));
  test.each([
    ['a wrong Content-Type', plain, { 'content-type': 'application/x-www-form-urlencoded' }],
    ['a byte-order mark', `\ufeff${plain}`, {}],
    ['UTF-16', Buffer.from(`\ufeff${plain}`, 'utf16le'), {}],
    ['gzip', gzipSync(plain), { 'content-encoding': 'gzip' }],
    ['a gzip header on an inflated body', plain, { 'content-encoding': 'gzip' }],
  ])('a body with %s reads the same as a clean one', async (_name, body, headers) => {
    const runId = await stack.launch('alone');
    expect((await post(runId, body, { headers: { ...headers, authorization: `bEARER ${stack.token}` } })).status).toBe(
      202,
    );
    expect((await stack.run(runId)).results).toEqual({ ask: { price: '₹5' } });
  });

  test('result.blocks is kept as routing data, with a warning', async () => {
    const runId = await stack.launch('alone');
    const { status, body } = await stack.callback(runId, 'ask', { result: { blocks: [1] } });
    expect([status, body.warnings]).toEqual([202, [expect.stringContaining('not ingested')]]);
  });

  const awkward = '{"big":9007199254740993,"float":1.0,"text":"₹ 🎥 \uffff","__proto__":{"admin":true}}';
  const awkwardBody = `{"schema":"uug.ai/workflow-result/v1","stage":{"operation":"ask"},"result":${awkward}}`;

  test('awkward values reach a forwarded stage and the API unchanged', async () => {
    const runId = await stack.launch('ask');
    await post(runId, awkwardBody);
    expect((await receiver.first(runId, 'tell')).text).toContain(`"ask":${awkward}`);
    expect((await stack.request('GET', `/workflows/runs/${runId}`)).text).toContain(`"ask":${awkward}`);
  });

  test('awkward values reach an internal stage unchanged', async () => {
    await post(await stack.launch('inside'), awkwardBody);
    const { Body } = await stack.take(stack.stageQueueUrls.inside);
    expect(Body).toContain(`"ask":${awkward.replace('\uffff', '\\uffff')}`);
  });

  test('a result 64 levels deep reaches the next stage', async () => {
    const runId = await stack.launch('ask');
    expect((await post(runId, nested(64))).status).toBe(202);
    expect((await receiver.first(runId, 'tell')).invocation.data.results.ask).toEqual(JSON.parse(nested(64)).result);
  });

  test('a body of exactly 1 MiB reaches a forwarded stage whole', async () => {
    const runId = await stack.launch('ask');
    expect((await post(runId, bodyOf(MiB))).status).toBe(202);
    expect((await receiver.first(runId, 'tell')).invocation.data.results.ask).toEqual(JSON.parse(bodyOf(MiB)).result);
  });

  test('a body of exactly 1 MiB reaches an internal stage through an Extended Client pointer', async () => {
    await post(await stack.launch('inside'), bodyOf(MiB));
    const { Body, MessageAttributes } = await stack.take(stack.stageQueueUrls.inside);
    const [kind, { s3BucketName, s3Key }] = JSON.parse(Body);
    const text = await stack.stores.objects.get(s3BucketName, s3Key);
    expect(kind).toBe('software.amazon.payloadoffloading.PayloadS3Pointer');
    expect(MessageAttributes.ExtendedPayloadSize.StringValue).toBe(String(Buffer.byteLength(text)));
    expect(JSON.parse(text).results.ask).toEqual(JSON.parse(bodyOf(MiB)).result);
  });
});
