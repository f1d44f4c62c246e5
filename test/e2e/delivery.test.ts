import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { TENANT } from '../support/client.ts';
import { sqsRecord } from '../support/events.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

const SECRET = 'sk_live_4eC39HqLyjWDarjtT1zdp7dc';
const OPERATIONS = {
  quick: { completionMode: 'delivered', maxRetries: 2, retryDelays: [0] },
  slow: { retryDelays: ['1h'] },
  strict: { fields: { plate: { path: 'inputs.anpr.plate', required: true } } },
  greedy: { fields: Object.fromEntries([...'abcdefghi'].map((name) => [name, { path: 'inputs' }])) },
};
let stack;
let receiver;
/** How the webhook answers, by the run's traceId. */
const scripts = new Map();

beforeAll(async () => {
  receiver = await startReceiver((request, response) => {
    const { traceId, runId } = request.invocation;
    return scripts.get(traceId)?.(receiver.of(runId).length, response, request);
  });
  const forwarder = webhooks(receiver.url, OPERATIONS, { headersFromEnv: { 'X-Key': 'KEY' }, timeout: '2m' });
  const audiences = {
    acme: { organisationId: 'acme' },
    dock: { organisationId: 'acme', projectId: 'dock' },
    night: { ...TENANT, workflowId: 'night' },
  };
  for (const [destination, audience] of Object.entries(audiences)) {
    forwarder.integrations.test.destinations[destination] = { url: `${receiver.url}/${destination}` };
    forwarder.bindings.push({ operation: 'shared', integration: 'test', destination, ...audience });
  }
  const definitions = Object.fromEntries(
    [...Object.keys(OPERATIONS), 'shared'].map((operation) => [operation, manual({ operation })]),
  );
  definitions.night = manual({ operation: 'shared' });
  stack = await startStack({ workflows: { definitions }, forwarder }, { env: { KEY: SECRET } });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

function launch(workflow, script?) {
  const traceId = randomUUID();
  scripts.set(traceId, script);
  return stack.launch(workflow, { traceId });
}
const attempted = (runId, operation) => stack.stage(runId, operation, ({ attempts }) => attempts.length > 0);
const outcomes = ({ attempts }) => attempts.map(({ outcome, status }) => `${outcome} ${status}`);

/** Hands the forwarder a batch as Lambda would, and returns the ids of the messages that it wants back. */
async function forward(operation, messages) {
  const { functions, deployment } = stack.live;
  const { functionId, queueArn } = deployment.mappings.find(({ queueUrl }) => queueUrl.includes(operation));
  const Records = messages.map(([id, group, runId]) =>
    sqsRecord(queueArn, { operation, runId, user: TENANT }, { id, group }),
  );
  const { batchItemFailures } = await functions.invoke(functionId, { Records });
  return batchItemFailures.map(({ itemIdentifier }) => itemIdentifier);
}

describe('retries', () => {
  test('every attempt is recorded, under one execution id and one trace', async () => {
    const runId = await launch('quick', (count) => (count < 3 ? 503 : 200));
    const { stages, traceId } = await stack.ended(runId);
    expect(outcomes(stages[0])).toEqual(['retrying 503', 'retrying 503', 'delivered 200']);
    for (const { headers } of receiver.of(runId)) {
      expect(headers['idempotency-key']).toBe(stages[0].executionId);
      expect(headers.traceparent).toContain(traceId.replaceAll('-', ''));
    }
    const line = await until(() => stack.logs.find((text) => text.includes(runId) && text.includes('"not delivered"')));
    expect(JSON.parse(line)).toMatchObject({ traceId, runId, executionId: stages[0].executionId });
  });

  test('when the retries are used up, the stage fails with the last cause', async () => {
    const { state, stages } = await stack.ended(await launch('quick', () => 500));
    expect([state, stages[0].reason]).toEqual(['failed', 'not delivered after 3 attempts: the endpoint answered 500']);
  });

  test('Retry-After takes the place of the delay', async () => {
    const runId = await launch('slow', (count, response) => {
      if (count === 1) response.writeHead(429, { 'retry-after': '1' }).end();
    });
    const stage = await stack.stage(runId, 'slow', ({ attempts }) => attempts.length === 2);
    expect(outcomes(stage)).toEqual(['retrying 429', 'delivered 202']);
  });

  test("a manual retry within SQS's deduplication window is delivered", async () => {
    const runId = await launch('quick', (count) => (count === 1 ? 422 : 200));
    const failed = await stack.stage(runId, 'quick', 'failed');
    expect((await stack.request('POST', `/workflows/runs/${runId}/stages/quick/retry`)).status).toBe(202);
    const resolved = await stack.stage(runId, 'quick', 'resolved');
    expect([resolved.executionId, outcomes(resolved)]).toEqual([failed.executionId, ['failed 422', 'delivered 200']]);
  });

  test('a stage that has ended is not delivered again', async () => {
    let cancel;
    const runId = await launch('quick', async (_count, _response, { invocation }) => {
      cancel = await stack.request('POST', `/workflows/runs/${invocation.runId}/cancel`);
      return 503;
    });
    await attempted(runId, 'quick');
    expect(await forward('quick', [['again', 'group', runId]])).toEqual([]);
    expect([cancel.status < 300, receiver.of(runId).length]).toEqual([true, 1]);
  });

  test('an invocation over 8 MiB fails the stage with advice, and nothing is sent', async () => {
    const runId = await stack.launch('greedy', { inputs: { padding: { text: 'x'.repeat(1_000_000) } } });
    expect((await stack.stage(runId, 'greedy', 'failed')).reason).toContain("narrow the binding's fields");
    expect(receiver.of(runId)).toEqual([]);
  });

  test('a missing required field fails the stage, and nothing is sent', async () => {
    const runId = await launch('strict');
    expect((await stack.stage(runId, 'strict', 'failed')).reason).toContain('inputs.anpr.plate');
    expect(receiver.of(runId)).toEqual([]);
  });
});

describe('isolation', () => {
  test('a failure in one group of a batch holds back the rest of that group, and no other', async () => {
    const [failing, fine] = [await launch('slow', () => 503), await launch('slow')];
    await Promise.all([attempted(failing, 'slow'), attempted(fine, 'slow')]);
    const batch = [
      ['a1', 'a', fine],
      ['a2', 'a', failing],
      ['b1', 'b', fine],
      ['a3', 'a', fine],
      ['b2', 'b', fine],
    ];
    const refusal = { refuse: { name: 'ValidationException', message: 'refused', status: 400 } };
    const isRow = (call) => call.operation === 'PutItem' && String(call.body).includes(failing);
    await until(async () => (await stack.run(failing)).stages[0].held);
    const remove = stack.intercept((call) =>
      stack.functionOf(call) === 'forwarder' && isRow(call) ? refusal : undefined,
    );
    expect(await forward('slow', batch).finally(remove)).toEqual(['a2', 'a3']);
    // Repeated messages neither cut the back-off short nor deliver twice.
    expect([receiver.of(failing).length, receiver.of(fine).length]).toEqual([1, 1]);
  });

  test('a delivery that hangs holds up no later run', async () => {
    const gate = Promise.withResolvers();
    const hanging = await launch('quick', () => gate.promise);
    await receiver.first(hanging);
    expect((await stack.ended(await launch('quick'))).state).toBe('completed');
    expect((await stack.run(hanging)).state).toBe('running');
    gate.resolve(200);
    expect([(await stack.ended(hanging)).state, receiver.of(hanging).length]).toEqual(['completed', 1]);
  });
});
