import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freePorts } from '../support/ports.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, selfService, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { invocationFor, newSigningSecret, signed, startWorker } from '../support/workers.ts';
import { BARE_PYTHON, PYTHON, runTool } from './tools.ts';

// Both SDKs, as processes against one stack. A behaviour that is added to either belongs here.

const [NODE, PY] = ['ts', 'py'].map((language) => `test/python/workers/conforming.${language}`);
const HOSTS = [
  { name: 'Node, pulling', pulls: true, args: [NODE] },
  { name: 'Python with only the wheel, pulling', pulls: true, program: BARE_PYTHON, args: [PY] },
  { name: 'Python with only the wheel, pulling, async', pulls: true, program: BARE_PYTHON, args: [PY, 'async'] },
  { name: 'Node, node:http', args: [NODE, 'http'] },
  { name: 'Python in FastAPI, async', program: PYTHON, args: [PY, 'fastapi', 'async'] },
  { name: 'Python in Flask', program: PYTHON, args: [PY, 'flask'] },
];
const SECRET = newSigningSecret();
const DONE = { result: { decision: 'review' } };

let stack;

beforeAll(async () => {
  const binding = { fields: { job: { path: 'inputs.job' } }, retryDelays: [0, '2s'], maxRetries: 100 };
  stack = await startStack({
    workflows: { definitions: { analyse: manual({ operation: 'analyse' }), notify: manual({ operation: 'notify' }) } },
    forwarder: selfService({
      analyse: { ...binding, includeSignedUrl: true },
      notify: { ...binding, completionMode: 'delivered' },
    }),
  });
});
afterAll(() => stack?.stop());

/** A file that work waits for. */
function newGate() {
  const gate = stack.folder.file(randomUUID());
  return { gate, open: () => writeFileSync(gate, '') };
}

/** A tenant with a destination for `host`, and a running worker. */
async function customer({ pulls, program, args }: (typeof HOSTS)[number], { operation = 'analyse', keys = {} } = {}) {
  const own = await stack.newTenant();
  const [port] = await freePorts(1);
  const url = `http://127.0.0.1:${port}/hook`;
  const body = { ...(pulls ? { provider: 'pull' } : { provider: 'webhook', url, signingSecret: SECRET }), ...keys };
  await stack.request('PUT', `/destinations/${operation}`, { ...own, body });
  const scopes = ['workflow-runs.claim', 'workflow-runs.update'];
  const issued = (await stack.request('POST', '/tokens', { ...own, body: { scopes } })).body;
  const env = {
    ...{ STAGEWIRE_API_URL: stack.apiUrl, STAGEWIRE_TOKEN: issued.token, OPERATION: operation, PORT: String(port) },
    STAGEWIRE_SIGNING_SECRET: `${newSigningSecret()} ${SECRET}`,
    ...('resultInResponse' in keys && { RESULT_IN_RESPONSE: '1' }),
  };
  const isListening = () => fetch(url).then(Boolean, () => false);
  async function start() {
    const started = await startWorker(args, { program, env });
    if (!pulls) await until(isListening);
    return started;
  }
  const worker = await start();
  const launch = (job) => stack.launch(operation, { inputs: { job } }, own);
  const ended = async (runId) => {
    const { stages, results } = await stack.ended(runId, own);
    return { ...stages[0], runId, result: results[operation] };
  };
  const times = (line) => worker.seen.stdout.split(line).length - 1;
  return {
    ...{ own, issued, worker, start, launch, ended, times, isListening },
    finish: async (job) => ended(await launch(job)),
    stage: async (runId) => (await stack.run(runId, own)).stages[0],
    deliver: (init) => fetch(url, init),
    async begin(job) {
      const runId = await launch(job);
      await until(() => times(`started ${runId}`));
      return runId;
    },
  };
}

const failed = (cause) => ({ state: 'failed', reason: expect.stringMatching(cause) });

describe.each(HOSTS)('$name', (host) => {
  test('each kind of output ends the stage as it should', async () => {
    const { finish, own } = await customer(host);
    const marker = (data) => ({ output: { blocks: [{ type: 'marker', data }] } });
    expect((await finish({ output: { result: { text: '₹ 😀' } } })).result).toEqual({ text: '₹ 😀' });
    expect((await finish({})).result).toEqual({});
    expect((await finish(marker({ name: 'a', startTimestamp: 1790258401 }))).result.markers).toHaveLength(1);
    expect(await finish(marker({ name: 'a' }))).toMatchObject(failed(/output was refused.*startTimestamp/));
    expect(await finish({ output: { decision: 'allow' } })).toMatchObject(failed(/must return/));
    expect(await finish({ bytes: 2 ** 20 })).toMatchObject(failed(/over the limit of 1,048,576 bytes/));
    expect(await finish({ raise: `no GPU ${'é'.repeat(2000)}` })).toMatchObject(failed(/no GPU é/));
    const told = await finish({ context: true });
    expect(told.result).toEqual({ recordedAt: 1790258400, origin: 'manual', url: expect.stringMatching(/Signature/) });
    expect((await stack.run(told.runId, own)).state).toBe('completed');
  });

  test('heartbeats renew the lease and show progress, and a cancelled run stops the work', async () => {
    const { begin, stage, own, times } = await customer(host, { keys: { heartbeatTimeout: '3s' } });
    const runId = await begin({ ...newGate(), progress: 0.25 });
    const leases = new Set();
    await until(async () => leases.add((await stage(runId)).heartbeat?.at).size > 3);
    expect((await stage(runId)).heartbeat).toMatchObject({ progress: 0.25, message: 'looking' });
    await stack.request('POST', `/workflows/runs/${runId}/cancel`, own);
    await until(() => times(`left ${runId}`));
    expect(times(`started ${runId}`)).toBe(1);
  });

  test('a killed worker has its run finished by another', async () => {
    const { begin, worker, start, ended } = await customer(host, { keys: { heartbeatTimeout: '2s' } });
    const { gate, open } = newGate();
    const runId = await begin({ gate, output: DONE });
    await worker.stop('SIGKILL');
    open();
    await start();
    const { reason, result } = await ended(runId);
    expect(result, reason).toEqual(DONE.result);
  });

  test('a worker that is told to stop finishes the work in hand', async () => {
    const { begin, worker, stage, ended, isListening } = await customer(host);
    const { gate, open } = newGate();
    const runId = await begin({ gate, output: DONE, progress: 0 });
    await until(async () => (await stage(runId)).attempts.length > 0);
    const stopped = worker.stop();
    await until(async () => !(await isListening()));
    open();
    await stopped;
    expect(await ended(runId)).toMatchObject(DONE);
  });

  test('in delivered mode, only finished work resolves the stage', async () => {
    const { begin, finish, stage, ended } = await customer(host, { operation: 'notify' });
    const { gate, open } = newGate();
    const runId = await begin({ gate });
    expect((await stage(runId)).state).toBe('dispatched');
    open();
    expect((await ended(runId)).result).toMatchObject({ delivered: true });
    expect(await finish({ raise: 'no such camera', permanent: true })).toMatchObject(failed(/no such camera/));
  });

  if (host.pulls) {
    test('it claims no more than its concurrency, and exits when its token is revoked', async () => {
      const { begin, launch, stage, ended, own, issued, worker } = await customer(host, {
        keys: { heartbeatTimeout: '3s' },
      });
      const { gate, open } = newGate();
      const [first] = [await begin({ gate }), await begin({ gate })];
      const third = await launch({ output: DONE });
      await until(async () => (await stage(third))?.held);
      const beats = new Set();
      await until(async () => beats.add((await stage(first)).heartbeat?.at).size > 2);
      expect((await stage(third)).attempts).toEqual([]);
      open();
      expect(await ended(third)).toMatchObject(DONE);
      await stack.request('DELETE', `/tokens/${issued.id}`, own);
      expect(await worker.finished).toMatchObject({ code: 1, stderr: expect.stringMatching(/cannot be claimed.*401/) });
    });
    return;
  }

  test('what is unsigned, stale, malformed or for another origin is refused, and a duplicate is dropped', async () => {
    const { deliver, times } = await customer(host);
    const other = await startReceiver();
    onTestFinished(other.stop);
    const statusOf = async (init) => (await deliver(init)).status;
    const invocation = invocationFor(stack.apiUrl, { data: { job: {} }, callback: undefined });
    const good = signed(SECRET, invocation);
    expect(await statusOf({ method: 'GET' })).toBe(405);
    expect(await statusOf({ ...good, headers: {} })).toBe(401);
    expect(await statusOf({ ...good, headers: { ...good.headers, 'webhook-signature': 'v1' } })).toBe(401);
    expect(await statusOf(signed(newSigningSecret(), invocation))).toBe(401);
    expect(await statusOf(signed(SECRET, invocation, new Date(0)))).toBe(401);
    for (const text of ['[]', '{', JSON.stringify({ ...invocation, stage: {} })])
      expect(await statusOf(signed(SECRET, text))).toBe(400);
    expect(await statusOf({ ...good, body: ' '.repeat(8 * 2 ** 20 + 1) })).toBe(413);
    expect(await statusOf(signed(SECRET, invocationFor(other.url)))).toBe(422);
    expect([other.requests, times('started')]).toEqual([[], 0]);

    const outcomeOf = async (id) =>
      (await (await deliver({ ...good, headers: { ...good.headers, 'stagewire-dispatch-id': id } })).json()).outcome;
    expect([await outcomeOf('a'), await outcomeOf('a'), await outcomeOf('b')]).toEqual([
      'completed',
      'duplicate',
      'completed',
    ]);
  });

  test('past its concurrency it answers 429, but a redelivery joins its work', async () => {
    const { begin, deliver, stage, ended, times } = await customer(host);
    const { gate, open } = newGate();
    const [runId] = [await begin({ gate, output: DONE }), await begin({ gate })];
    const { status, headers } = await deliver(signed(SECRET, invocationFor(stack.apiUrl)));
    expect([status, headers.get('retry-after')]).toEqual([429, '7']);
    const { executionId } = await stage(runId);
    expect((await deliver(signed(SECRET, invocationFor(stack.apiUrl, { executionId })))).status).toBe(202);
    open();
    expect(await ended(runId)).toMatchObject(DONE);
    expect(times('started')).toBe(2);
  });

  test('the result can be in the response', async () => {
    const { finish } = await customer(host, { keys: { resultInResponse: true } });
    expect(await finish({ output: DONE })).toMatchObject({ ...DONE, attempts: [{ status: 200 }] });
    expect(await finish({ raise: 'no GPU' })).toMatchObject(failed(/gave up: .*no GPU/));
  });
});

test("Python's standardwebhooks verifies a delivery, and no changed one", async () => {
  const [receiver, own] = await Promise.all([startReceiver(), stack.newTenant()]);
  onTestFinished(receiver.stop);
  const body = { provider: 'webhook', url: receiver.url };
  const { signingSecret } = (await stack.request('PUT', '/destinations/analyse', { ...own, body })).body;
  const runId = await stack.launch('analyse', { inputs: { job: '₹ 😀' } }, own);
  const { text, headers } = await receiver.first(runId);
  const script = `import json, sys, standardwebhooks
secret, text, headers = json.load(sys.stdin)
print(standardwebhooks.Webhook(secret).verify(text, headers)["runId"])`;
  const verify = (sent) => runTool('python', ['-c', script], { input: JSON.stringify([signingSecret, sent, headers]) });
  expect(await verify(text)).toContain(runId);
  await expect(verify(`${text} `)).rejects.toThrow('WebhookVerificationError');
});
