import { afterAll, beforeAll, expect, test } from 'vitest';
import { retryStage } from '../../lib/runs/manage.ts';
import { hasExpired } from '../../lib/workflow/run.ts';
import { TENANT } from '../support/client.ts';
import { sqsRecord } from '../support/events.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

// Dispatches that outlive the configuration that they were made under.

const HANDLER = `import { defineStage } from 'stagewire/stage';
export const handler = defineStage((run) => ({ result: { saw: run.inputs.classify.objectCount } }));`;
const STATUSES = {
  replaced: 503,
  retried: 400,
  corrected: 400,
  removed: 503,
  unbound: 202,
  abandoned: 202,
  timed: 202,
};
let stack;
let receiver;
const runs = {};

function configOf(bindings, handlers = []) {
  const stageOf = (operation) => ({ operation, ...(operation === 'timed' && { timeout: '1s' }) });
  const definitions = [...Object.keys(bindings), ...handlers].map((operation) => [
    operation,
    manual(stageOf(operation)),
  ]);
  return {
    workflows: { definitions: Object.fromEntries(definitions) },
    services: Object.fromEntries(handlers.map((operation) => [operation, { handler: './handler.ts' }])),
    forwarder: webhooks(receiver.url, bindings),
  };
}

beforeAll(async () => {
  receiver = await startReceiver(({ invocation }) => STATUSES[invocation.stage.operation]);
  const before = Object.fromEntries(
    Object.keys(STATUSES).map((operation) => [operation, { maxRetries: 50, retryDelays: ['2s'] }]),
  );
  before.removed.retryDelays = ['1h'];
  stack = await startStack(configOf(before), {
    files: { 'handler.ts': HANDLER },
    pace: { minuteMs: 250, repairAfterMs: 1500 },
  });
  for (const operation of Object.keys(STATUSES).slice(0, -1)) {
    runs[operation] = await stack.launch(operation);
    await stack.stage(runs[operation], operation, ({ attempts }) => attempts.length > 0);
  }
  await until(async () => (await stored(runs.abandoned)).stages[0].dispatch.sent && stack.stores.deployed.get());
  const after = {
    corrected: { completionMode: 'delivered' },
    unbound: { organisationId: 'globex' },
    timed: {},
    expiring: {},
  };
  await stack.deploy({ ...configOf(after, ['replaced', 'retried']), retention: '3s' });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const stored = (runId) => stack.stores.runs.get({ runId, tenant: TENANT });
const retry = (operation) => stack.request('POST', `/workflows/runs/${runs[operation]}/stages/${operation}/retry`);

test("a handler that takes a binding's place gets a stage that was backing off, with its data", async () => {
  expect(await stack.ended(runs.replaced)).toMatchObject({ state: 'completed', results: { replaced: { saw: 1 } } });
});

test("a retry goes to the handler that has taken the binding's place", async () => {
  expect((await retry('retried')).status).toBe(202);
  expect(await stack.stage(runs.retried, 'retried', 'resolved')).toMatchObject({ mode: 'internal', round: 2 });
});

test('a retry takes a corrected completionMode', async () => {
  STATUSES.corrected = 200;
  await retry('corrected');
  expect(await stack.stage(runs.corrected, 'corrected', 'resolved')).toMatchObject({ mode: 'delivered' });
});

test('a stage whose operation is removed fails and says why, unless its worker has it', async () => {
  expect((await stack.ended(runs.removed)).stages[0].reason).toContain('add services.removed to the configuration');
  await until(async () => (await stack.stores.deployed.get()).removedAt === undefined);
  expect((await stack.callback(runs.abandoned, 'abandoned', { result: {} })).status).toBe(202);
});

test('a delivered stage stays open when its binding is gone and its message comes again', async () => {
  const { functionId, queueArn } = stack.live.deployment.mappings.find(({ queueUrl }) => queueUrl.includes('unbound'));
  const Records = [sqsRecord(queueArn, { operation: 'unbound', runId: runs.unbound, user: TENANT })];
  expect(await stack.live.functions.invoke(functionId, { Records })).toEqual({ batchItemFailures: [] });
  expect((await stack.run(runs.unbound)).state).toBe('running');
});

test('a timeout whose write the SDK repeats is reported once, with its tenant', async () => {
  const remove = stack.intercept((call) => {
    if (call.operation !== 'UpdateItem' || !String(call.body).includes('timedOut')) return undefined;
    remove();
    return { loseAnswer() {} };
  });
  const runId = await stack.launch('timed');
  const lines = (message) =>
    stack.logs.filter((line) => line.includes(runId) && line.includes(message)).map((line) => JSON.parse(line));
  await until(() => lines('run ended').length > 0);
  expect(lines('stage failed')).toMatchObject([{ state: 'timedOut', ...TENANT, requestId: expect.any(String) }]);
});

test("a retry that races the run's expiry keeps its documents", async () => {
  const runId = await stack.launch('expiring', { inputs: { pad: 'x'.repeat(5000) } });
  await stack.stage(runId, 'expiring', ({ attempts }) => attempts.length === 1);
  // The retry comes from a machine whose clock is behind, between the engine's read and its first step to delete.
  const retried = Promise.withResolvers();
  const remove = stack.intercept(async (call) => {
    if (stack.functionOf(call) !== 'engine' || !/^(Update|List|Delete)/.test(call.operation)) return;
    if (!JSON.stringify(call.input).includes(runId)) return;
    const failed = await stored(runId);
    // The engine also writes the run once it has listed the failure.
    if (!hasExpired(failed, Date.now())) return;
    remove();
    retried.resolve(await retryStage(stack.stores, { ...failed, endedAt: Date.now() }, 'expiring'));
  });
  await stack.request('POST', `/workflows/runs/${runId}/stages/expiring/failure`, { body: { reason: 'no' } });
  await retried.promise;
  await stack.stage(runId, 'expiring', ({ round, attempts }) => round === 2 && attempts.length === 2);
  expect((await stack.run(runId)).inputs.pad).toHaveLength(5000);
});
