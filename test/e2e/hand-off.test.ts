import { createHash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { handOff } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

let stack;
let receiver;
const onDevice = (key, ...stages) => ({ triggers: [{ devices: [{ key }] }], stages });
const from = (deviceKey, overrides = {}) => handOff({ device: { deviceKey }, ...overrides });
const runIdOf = ({ key }, workflow) => automaticRunId(key, 'acme', workflowIdOf(workflow));
const start = (body, options = {}) => stack.request('POST', '/workflows/runs', { body, ...options });
const runsOf = async ({ key }) =>
  (await stack.request('GET', `/workflows/runs?key=${encodeURIComponent(key)}`)).body.runs;

beforeAll(async () => {
  receiver = await startReceiver();
  const person = { path: 'inputs.classify.properties', op: 'contains', value: 'person' };
  stack = await startStack(
    {
      workflows: {
        definitions: {
          gate: onDevice('gate', { operation: 'notify' }),
          people: {
            triggers: [{ devices: [{ key: 'both' }], conditions: [person] }],
            stages: [{ operation: 'notify' }],
          },
          everything: onDevice('both', { operation: 'notify' }),
          off: { ...onDevice('both', { operation: 'notify' }), enabled: false },
          vault: onDevice('vault', { operation: 'notify' }, after('inside', 'notify')),
          'by-hand': manual({ operation: 'notify' }),
        },
      },
      services: { workflows: { logLevel: 'debug' } },
      forwarder: webhooks(
        receiver.url,
        { notify: { completionMode: 'delivered' } },
        { headersFromEnv: { Authorization: 'ACME_AUTH' } },
      ),
    },
    { env: { ACME_AUTH: 'Basic for-acme' } },
  );
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

describe('on the workflows queue', () => {
  test('a hand-off sent twice opens one run, with one delivery', async () => {
    const body = from('gate');
    const runId = runIdOf(body, 'gate');
    await Promise.all([stack.enqueue(body), stack.enqueue(body)]);
    await stack.ended(runId);
    // The same group, so that the repeat has been handled once the last has.
    const last = from('gate');
    await stack.enqueue(body, 'in-order');
    await stack.enqueue(last, 'in-order');
    await stack.ended(runIdOf(last, 'gate'));
    expect(await runsOf(body)).toMatchObject([{ runId, origin: 'automatic', state: 'completed' }]);
    expect(receiver.of(runId).map(({ headers }) => headers.authorization)).toEqual(['Basic for-acme']);
  });

  test('a hand-off opens a run for each enabled workflow whose trigger matches', async () => {
    const [person, empty] = [from('both'), from('both', { inputs: { note: '🎥' } })];
    await Promise.all([stack.enqueue(person), stack.enqueue(empty)]);
    await Promise.all(
      [runIdOf(person, 'people'), runIdOf(person, 'everything'), runIdOf(empty, 'everything')].map((id) =>
        stack.ended(id),
      ),
    );
    expect((await runsOf(person)).map(({ workflow }) => workflow.name).sort()).toEqual(['everything', 'people']);
    expect((await runsOf(empty)).map(({ workflow }) => workflow.name)).toEqual(['everything']);
  });

  test('each manual launch is a new run', async () => {
    const body = handOff({ origin: 'manual', workflowId: workflowIdOf('by-hand'), sourceRef: 'case-7' });
    await Promise.all([stack.enqueue(body), stack.enqueue(body)]);
    await expect.poll(() => runsOf(body)).toMatchObject([0, 1].map(() => ({ origin: 'manual', sourceRef: 'case-7' })));
  });

  test('a hand-off that matches no workflow is logged and counted', async () => {
    const body = from('nowhere');
    await stack.enqueue(body);
    expect(await until(() => stack.logs.find((line) => line.includes(body.key)))).toContain('"level":"INFO"');
    await until(() => stack.logs.some((line) => line.includes('"HandOffsUnmatched":1')));
  });

  test.each([
    ['{"operation": "event", ', 'not JSON'],
    [handOff({ key: '' }), 'key must not be empty'],
    [handOff({ origin: 'manual', workflowId: 'gate' }), 'allows no manual launch'],
    [handOff({ operation: 'inside', runId: 'f'.repeat(24) }), 'there is no run'],
    [
      ['software.amazon.payloadoffloading.PayloadS3Pointer', { s3BucketName: 'other', s3Key: 'a' }],
      'a large message must be in',
    ],
  ])('a message that can never be processed is dead-lettered, and its group goes on (%#)', async (poison, reason) => {
    const next = from('gate');
    await stack.enqueue(poison, 'shared');
    await stack.enqueue(next, 'shared');
    expect((await stack.takeDeadLetter()).MessageAttributes.reason.StringValue).toContain(reason);
    expect((await stack.ended(runIdOf(next, 'gate'))).state).toBe('completed');
  });
});

describe('through the API', () => {
  test("its runs are readable at once, and belong to the token's tenant", async () => {
    const body = from('gate', { user: { organisationId: 'rival' } });
    const { status, body: answer } = await start(body);
    expect([status, answer]).toEqual([
      202,
      { runs: [{ runId: runIdOf(body, 'gate'), workflowId: workflowIdOf('gate') }] },
    ]);
    expect((await stack.run(answer.runs[0].runId)).tenant).toEqual({ organisationId: 'acme', projectId: 'yard' });
    expect((await start(from('nowhere'))).body).toEqual({ runs: [] });
  });

  test('an Idempotency-Key makes a manual launch repeatable, and cannot be reused for another', async () => {
    const body = handOff({ origin: 'manual', workflowId: 'by-hand' });
    const headers = { 'Idempotency-Key': 'once' };
    expect((await start(body, { headers })).body).toEqual((await start(body, { headers })).body);
    expect((await start({ ...body, key: 'other.mp4' }, { headers })).status).toBe(422);
    expect(await runsOf(body)).toHaveLength(1);
  });

  test("the key must lie under the token's prefix", async () => {
    const { token } = await stack.issue({ keyPrefix: 'yard/' });
    const statuses = await Promise.all(
      ['yard/a.mp4', 'dock/a.mp4', 'yard/../dock/a.mp4'].map((key) => start(from('gate', { key }), { token })),
    );
    expect(statuses.map(({ status }) => status)).toEqual([202, 403, 403]);
  });

  test('a wrong path or method gets a problem document', async () => {
    expect((await stack.request('GET', '/nowhere')).body.code).toBe('route_not_found');
    expect((await stack.request('DELETE', '/workflows/runs')).headers.get('allow')).toBe('POST, GET');
  });
});

test('credentials in a hand-off reach no invocation, item, object, message or log line', async () => {
  const storage = { uri: 'https://HUSH', provider: 'HUSH', access_key: 'HUSH', secret_key: 'HUSH' };
  const planted = (overrides = {}) =>
    from('vault', {
      user: { organisationId: 'acme', projectId: 'yard', storage, password: 'HUSH' },
      device: { deviceKey: 'vault', storage },
      storage: { uri: 'https://HUSH', accessKey: 'HUSH', secret: 'HUSH', vaultOverrideSecret: 'HUSH' },
      signedUrl: 'https://media.example/a?signature=HUSH',
      // Large enough to be stored as an object.
      inputs: { pad: 'x'.repeat(10_000) },
      ...overrides,
    });
  const [queued, posted] = [planted(), planted()];
  await Promise.all([stack.enqueue(queued), start(posted)]);
  for (const _ of [queued, posted]) {
    const dispatch = JSON.parse((await stack.take(stack.stageQueueUrls.inside)).Body);
    expect(dispatch.storage).toEqual({ uri: `s3://${stack.outputs.MediaBucket}` });
    await stack.enqueue({ ...dispatch, storage, signedUrl: 'HUSH' });
    await stack.ended(dispatch.runId);
  }
  for (const poison of [planted({ key: '' }), JSON.stringify(planted()).slice(0, -5)]) {
    await stack.enqueue(poison);
    await stack.takeDeadLetter();
    expect((await start(poison)).text).not.toContain('HUSH');
  }

  // Every item, object and message is written by one of these calls.
  const written = stack.calls.map(({ operation, body }) => `${operation} ${body}`);
  expect(written.filter((text) => text.startsWith('PutObject'))).not.toEqual([]);
  const everything = [...written, ...stack.logs, ...receiver.requests.map(({ text }) => text)];
  expect(everything.filter((text) => text.includes('HUSH'))).toEqual([]);
});

test.each([
  ['a space', 'yard/front door.mp4'],
  ['another script', '門/1.mp4'],
  ['129 characters', 'x'.repeat(129)],
])('the queue refuses a key with %s as a message group, as SQS does, and takes its hash', async (_, key) => {
  const body = from('gate', { key });
  await expect(stack.enqueue(body, key)).rejects.toThrow(/MessageGroupId can hold 1 to 128/);
  await stack.enqueue(body, createHash('sha256').update(key).digest('hex'));
  await until(async () => (await runsOf(body)).length === 1);
});
