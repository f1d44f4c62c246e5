import { expect, onTestFinished, test, vi } from 'vitest';
import { createWorker, memoryStore, poll } from '../../lib/sdk/worker.ts';
import { until } from '../support/until.ts';
import { leaseFor, workerWithApi } from '../support/worker-api.ts';
import { invocationFor } from '../support/workers.ts';

/** A polling worker, and an API with a backlog. `replies` come before it. */
async function setUp(work, { count = 1, replies = [], sample = {}, options = {}, ...pollOptions } = {}) {
  const backlog = [];
  const claim = ({ max }) =>
    replies.shift() ?? [
      200,
      {
        claims: backlog
          .splice(0, max)
          .map((invocation) => ({ invocation, dispatchId: 'd1', leaseUntil: leaseFor(600) })),
      },
    ];
  const api = await workerWithApi(work, { claim }, options);
  backlog.push(...Array.from({ length: count }, () => invocationFor(api.origin, sample)));
  const consumer = poll(api.worker, { operation: 'ask', idleMs: 20, ...pollOptions });
  onTestFinished(consumer.stop);
  return { ...api, backlog, consumer };
}

test('it claims no more than it can work on, and stop finishes that', async () => {
  const gate = Promise.withResolvers();
  const { seen, work, backlog, consumer } = await setUp(() => gate.promise, { count: 20, concurrency: 12 });
  await until(() => work.mock.calls.length === 12 && seen.heartbeat.length >= 12);
  const stopped = consumer.stop();
  gate.resolve();
  await Promise.all([stopped, consumer.done]);
  expect([seen.claim.map(({ max }) => max), seen.result.length, backlog.length]).toEqual([[10, 2], 12, 8]);
});

test('what a claim under way brings is worked on, also after stop', async () => {
  const answer = Promise.withResolvers();
  const { seen, origin, consumer } = await setUp(({ data }) => ({ result: data }), { replies: [answer.promise] });
  await until(() => seen.claim.length === 1);
  const stopped = consumer.stop();
  const claims = [{ invocation: 'nonsense' }, { invocation: invocationFor(origin, { data: { id: 7777 } }) }];
  answer.resolve([200, JSON.stringify({ claims }).replace('"id":7777', '"id":9007199254740993')]);
  await stopped;
  expect(seen.result.map(({ text }) => text)).toEqual([expect.stringContaining('{"id":9007199254740993}')]);
});

test('it rides out an outage and a rotated token', async () => {
  const token = vi.fn(() => `token-${token.mock.calls.length}`).mockRejectedValueOnce(new Error('the vault is sealed'));
  const { seen, log } = await setUp(undefined, { replies: [503, 401], token });
  await until(() => seen.result.length === 1);
  expect(JSON.stringify(log.mock.calls)).toMatch(/vault is sealed.*answered 503/);
});

test("a dead twin's claim in a shared store does not hold it up", async () => {
  const { seen } = await setUp(undefined, { options: { store: { ...memoryStore(), claim: () => 'busy' } } });
  await expect.poll(() => seen.result).toHaveLength(1);
});

test('without a callback, work that throws is tried again, since nothing else brings it back', async () => {
  const flaky = vi.fn().mockRejectedValueOnce(new Error('busy'));
  await setUp(flaky, { sample: { callback: undefined } });
  await expect.poll(() => flaky.mock.calls).toHaveLength(2);
});

test("a refusal ends it, in the API's words", async () => {
  const { consumer } = await setUp(undefined, { replies: [[401, { detail: 'the token lacks workflow-runs.claim' }]] });
  await expect(consumer.done).rejects.toThrow(/ask cannot be claimed: .*401: the token lacks workflow-runs.claim/);
});

test.each([
  [{}, { operation: '' }, /operation is missing/],
  [{}, { concurrency: Number.NaN }, /concurrency must be a whole number of at least 1, not NaN/],
  [{}, { waitSeconds: 21 }, /from 0 to 20/],
  [{ token: () => 't' }, {}, /a token of its own/],
  [{ resultInResponse: true }, {}, /remove resultInResponse/],
])('the settings %j and %j are refused at once', (settings, options, message) => {
  const worker = createWorker({ callbackOrigin: 'http://127.0.0.1:9', token: 't', ...settings }, vi.fn());
  expect(() => poll(worker, { operation: 'ask', ...options })).toThrow(message);
});
