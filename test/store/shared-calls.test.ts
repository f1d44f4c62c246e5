import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { sharingCalls } from '../../lib/runs/shared-calls.ts';
import { TENANT } from '../support/client.ts';
import { messagesIn } from '../support/sent.ts';
import { manual, startStack } from '../support/stack.ts';

let stack;
let shared;
const calls = [];
const QUEUE = 'kcloud-spare-queue.fifo';

beforeAll(async () => {
  stack = await startStack({
    workflows: { definitions: { idle: manual({ operation: 'idle' }) } },
    services: { spare: {} },
  });
  stack.intercept((call) => void (call.caller === 'local' && calls.push(call)));
});
afterAll(() => stack?.stop());
beforeEach(() => {
  shared = sharingCalls(stack.stores, 10);
});

test('reads made together are one call, and each gets its own run or none', async () => {
  const [first, second] = [await stack.launch('idle'), await stack.launch('idle')];
  const addresses = [first, second, first, 'f'.repeat(24)].map((runId) => ({ runId, tenant: TENANT }));
  addresses.push({ runId: first, tenant: { ...TENANT, projectId: 'another' } });
  calls.length = 0;
  const runs = await Promise.all(addresses.map(shared.runs.get));
  expect(runs.map((run) => run?.runId)).toEqual([first, second, first, undefined, undefined]);
  expect(calls.map(({ operation }) => operation)).toEqual(['BatchGetItem']);
});

test('a later read sees a later write', async () => {
  const address = { runId: await stack.launch('idle'), tenant: TENANT };
  expect((await shared.runs.get(address)).state).toBe('running');
  await stack.request('POST', `/workflows/runs/${address.runId}/cancel`);
  expect((await shared.runs.get(address)).state).toBe('cancelled');
});

test('sends made together go ten to a call, and a large one goes alone', async () => {
  const bodies = [...Array.from({ length: 12 }, (_, n) => `${n}`), 'x'.repeat(500_000)];
  calls.length = 0;
  await Promise.all(bodies.map((body) => shared.queues.send(QUEUE, { body, group: randomUUID() })));
  expect(calls.map((call) => messagesIn(call).length).sort((a, b) => a - b)).toEqual([1, 2, 10]);
});

test('a message that SQS refuses fails alone', async () => {
  const sends = ['fine', 'a NUL: \0'].map((body) => shared.queues.send(QUEUE, { body, group: randomUUID() }));
  expect((await Promise.allSettled(sends)).map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
});
