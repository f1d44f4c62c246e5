import { randomUUID } from 'node:crypto';
import {
  ChangeMessageVisibilityCommand,
  CreateQueueCommand,
  ReceiveMessageCommand,
  SendMessageCommand,
} from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startReceiver } from '../support/receiver.ts';
import { manual, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

/** Tells the test which instance it runs on, and does what the answer says. */
const HANDLER = `
import { defineStage } from 'stagewire/stage';
const instance = crypto.randomUUID();
export const handler = defineStage(async ({ runId, inputs }) => {
  const { status } = await fetch(inputs.url, { method: 'POST', body: JSON.stringify({ runId, instance }) });
  if (status === 500) process.exit(1);
  return { result: { instance } };
});`;

const CONFIG = {
  workflows: { definitions: { work: manual({ operation: 'work' }), outside: manual({ operation: 'outside' }) } },
  services: { work: { handler: './work.ts' } },
};

let receiver;
/** The handlers that wait for an answer, by their run. */
const waiting = new Map();
let most = 0;

beforeAll(async () => {
  receiver = await startReceiver(({ invocation }) => {
    const { promise, resolve } = Promise.withResolvers();
    most = Math.max(most, waiting.set(invocation.runId, { ...invocation, resolve }).size);
    return promise;
  });
});
afterAll(() => receiver?.stop());

const start = (likeAws) => startStack(CONFIG, { files: { 'work.ts': HANDLER }, likeAws });

async function launch(stack, count) {
  const runIds = [];
  while (runIds.length < count) runIds.push(await stack.launch('work', { inputs: { url: receiver.url } }));
  return runIds;
}

function answer(runId, status = 200) {
  waiting.get(runId).resolve(status);
  waiting.delete(runId);
}

describe('with time all but stopped', () => {
  let stack;
  beforeAll(async () => {
    // No mapping grows and no index catches up while these tests run.
    stack = await start({ speed: 1 / 3000 });
  });
  afterAll(() => stack?.stop());

  test('a receive gives ten of one group, and a first message that is visible again', async () => {
    const QueueUrl = stack.stageQueueUrls.outside;
    const send = (MessageGroupId, index) =>
      stack.sqs.send(
        new SendMessageCommand({
          QueueUrl,
          MessageGroupId,
          MessageBody: MessageGroupId + index,
          MessageDeduplicationId: randomUUID(),
        }),
      );
    const receive = async () =>
      (await stack.sqs.send(new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10 }))).Messages ?? [];
    const bodies = (messages) => messages.map(({ Body }) => Body).join(' ');
    const show = ({ ReceiptHandle }) =>
      stack.sqs.send(new ChangeMessageVisibilityCommand({ QueueUrl, ReceiptHandle, VisibilityTimeout: 0 }));
    for (let index = 0; index < 12; index++) await send('a', index);
    for (const group of ['b', 'c', 'b']) await send(group, 0);

    const first = await receive();
    expect(bodies(first)).toBe('a0 a1 a2 a3 a4 a5 a6 a7 a8 a9');
    expect(bodies(await receive())).toBe('b0 b0 c0');
    await show(first[3]);
    expect(await receive()).toEqual([]);
    await show(first[0]);
    expect(bodies(await receive())).toBe('a0');
  });

  test('a message ends one long poll, and the others wait on for theirs', async () => {
    const { QueueUrl } = await stack.sqs.send(new CreateQueueCommand({ QueueName: 'polled' }));
    let polling = 0;
    onTestFinished(stack.intercept(({ input }) => void (input.QueueUrl === QueueUrl && polling++)));
    const polls = [1, 2].map(() => stack.sqs.send(new ReceiveMessageCommand({ QueueUrl, WaitTimeSeconds: 20 })));
    await until(() => polling === 2);
    await stack.sqs.send(new SendMessageCommand({ QueueUrl, MessageBody: 'one' }));
    await Promise.race(polls);
    await stack.sqs.send(new SendMessageCommand({ QueueUrl, MessageBody: 'two' }));
    expect((await Promise.all(polls)).map(({ Messages }) => Messages?.[0].Body).sort()).toEqual(['one', 'two']);
  });

  test('a mapping starts with five invocations, each on an instance of its own', async () => {
    const runIds = await launch(stack, 8);
    await until(() => waiting.size === 5);
    const instances = new Set([...waiting.values()].map(({ instance }) => instance));
    expect(instances.size).toBe(5);
    for (const _ of runIds) answer(await until(() => waiting.keys().next().value));
    const runs = await Promise.all(runIds.map((runId) => stack.ended(runId)));
    expect([most, new Set(runs.map(({ results }) => results.work.instance))]).toEqual([5, instances]);
  });

  test('an index does not show what the table has', async () => {
    const runId = await stack.launch('outside');
    expect((await stack.run(runId)).state).toBe('running');
    expect((await stack.request('GET', '/workflows/runs')).body.runs).toEqual([]);
  });

  test('%2F in a path is a slash', async () => {
    expect((await stack.request('GET', '/tokens%2Fself')).body.name).toBe('test');
  });
});

test('a crash takes only its own batch, which returns after the visibility timeout', async () => {
  const speed = 200;
  const stack = await start({ speed });
  onTestFinished(stack.stop);
  const hidden = [];
  stack.intercept(({ caller, operation, input }) => {
    if (caller === 'lambda' && operation === 'ChangeMessageVisibility') hidden.push(input.VisibilityTimeout);
  });
  const [doomed, spared] = await launch(stack, 2);
  await until(() => waiting.size === 2);
  const [before, { instance }] = [waiting.get(doomed).instance, waiting.get(spared)];
  answer(doomed, 500);
  expect((await until(() => waiting.get(doomed))).instance).not.toBe(before);
  const { visibilityMs } = stack.live.deployment.mappings.find(({ queueUrl }) => queueUrl.includes('-work-'));
  expect(hidden).toEqual([Math.ceil(visibilityMs / speed / 1000)]);

  for (const runId of [doomed, spared]) answer(runId);
  expect((await stack.ended(spared)).results.work).toEqual({ instance });
  expect(receiver.requests.filter(({ invocation }) => invocation.runId === spared)).toHaveLength(1);
  await expect
    .poll(async () => (await stack.request('GET', '/workflows/runs?state=completed')).body.runs)
    .toHaveLength(2);
});

test("functions share the account's concurrency, and the API answers 503 without any", async () => {
  const stack = await start({ speed: 1 / 1000, accountConcurrency: 3 });
  onTestFinished(stack.stop);
  const { id } = stack.live.deployment.functions.find(({ name }) => name === 'api');
  const gate = Promise.withResolvers();
  const held = [];
  stack.intercept((call) =>
    call.caller === id && call.operation === 'Query' && held.push(call) ? gate.promise : undefined,
  );
  const answers = [1, 2, 3].map(() => stack.request('GET', '/workflows/runs'));
  await until(() => held.length === 3);
  expect((await stack.callback('0'.repeat(24), 'work', { result: {} })).status).toBe(503);
  gate.resolve();
  expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([200, 200, 200]);
});
