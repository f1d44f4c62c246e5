import { once } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startHeartbeats } from '../../lib/sdk/worker/heartbeats.ts';
import { nodeHandler } from '../../lib/sdk/worker.ts';
import { until } from '../support/until.ts';
import { leaseFor, serve, workerWithApi } from '../support/worker-api.ts';

describe('heartbeats', () => {
  test('go out by themselves at the pace of the lease, and name their dispatch', async () => {
    const routes = { heartbeat: () => [200, { leaseUntil: leaseFor(300) }] };
    const { worker, invocation, seen } = await workerWithApi(
      async () => void (await until(() => seen.heartbeat.length >= 4)),
      routes,
    );
    expect((await worker.handle(invocation, { dispatchId: 'd1' })).outcome).toBe('completed');
    expect(new Set(seen.heartbeat.map(({ text }) => text))).toEqual(new Set(['{"dispatchId":"d1"}']));
  });

  test("keep that pace when this machine's clock is an hour behind", async () => {
    const hour = 3_600_000;
    const routes = {
      heartbeat: () => [200, { leaseUntil: leaseFor(hour + 300) }, { date: new Date(Date.now() + hour).toUTCString() }],
    };
    const work = async () => void (await until(() => seen.heartbeat.length >= 3));
    const { worker, invocation, seen } = await workerWithApi(work, routes, { heartbeatMs: hour });
    expect((await worker.handle(invocation)).outcome).toBe('completed');
  });

  test.each([
    ['ever more seldom where there is no lease', 0, undefined, [1, 3, 7, 12]],
    ['early where the delivery does not say so', undefined, undefined, [0, 1, 3, 7, 12]],
    ['as often as heartbeatMs asks', 0, 240_000, [4, 8, 12]],
  ])('go %s', async (_name, heartbeatTimeout, everyMs, expected) => {
    vi.useFakeTimers();
    onTestFinished(vi.useRealTimers);
    const minutes = [];
    const heartbeat = async () => minutes.push(Math.round(performance.now() / 60_000)) && { status: 200, body: {} };
    const { stop } = startHeartbeats({ heartbeat }, [{ heartbeatTimeout }], everyMs);
    await vi.advanceTimersByTimeAsync(13 * 60_000);
    stop();
    expect(minutes).toEqual(expected);
  });

  test('carry the latest progress, and a thousand calls make no thousand requests', async () => {
    const { worker, invocation, seen, log } = await workerWithApi(async (_, { heartbeat }) => {
      for (let frame = 0; frame <= 1000; frame++)
        await heartbeat({ progress: frame / 1000, message: `frame ${frame}` });
      await heartbeat({ progress: 100 });
      await until(() => seen.heartbeat.at(-1).progress === 1);
    });
    expect((await worker.handle(invocation)).outcome).toBe('completed');
    expect(seen.heartbeat.length).toBeLessThan(100);
    expect(seen.heartbeat.at(-1).message).toBe('frame 1000');
    expect(JSON.stringify(log.mock.calls)).toContain('progress must be a number from 0 to 1, not 100');
  });

  test.each([
    ['returns', () => ({ result: { partial: true } })],
    ['throws', (signal) => signal.throwIfAborted()],
  ])('abort the signal on a 410, and nothing is posted when the work then %s', async (_, end) => {
    const work = (_, { signal }) => once(signal, 'abort').then(() => end(signal));
    const { worker, invocation, seen } = await workerWithApi(work, { heartbeat: () => 410 }, { heartbeatMs: 100 });
    expect((await worker.handle(invocation)).outcome).toBe('closed');
    expect([seen.result, seen.failure]).toEqual([[], []]);
  });

  test('follow a redelivery that joins the work in hand, which is not done twice', async () => {
    const gate = Promise.withResolvers();
    const work = vi.fn(() => gate.promise);
    const { worker, invocation, seen } = await workerWithApi(work, {}, { heartbeatMs: 100 });
    const handlings = [worker.handle(invocation, { dispatchId: 'd1' })];
    await until(() => work.mock.calls.length > 0);
    handlings.push(worker.handle(invocation, { dispatchId: 'd2' }));
    await until(() => seen.heartbeat.at(-1)?.dispatchId === 'd2');
    gate.resolve({ result: {} });
    expect((await Promise.all(handlings)).map(({ outcome }) => outcome)).toEqual(['completed', 'completed']);
    expect([work.mock.calls.length, seen.result.length]).toEqual([1, 1]);
  });

  test('outlast an outage, a refused token and an answer that never comes', async () => {
    const replies = [503, 401, new Promise(() => undefined)];
    const work = async () => void (await until(() => seen.heartbeat.length >= 5));
    const { worker, invocation, seen } = await workerWithApi(
      work,
      { heartbeat: () => replies.shift() },
      { heartbeatMs: 100 },
    );
    expect((await worker.handle(invocation)).outcome).toBe('completed');
  });
});

describe('the dispatch id', () => {
  async function deliverer(worker, invocation) {
    const url = await serve(nodeHandler(worker, { signingSecret: false }));
    return async (id) => {
      const response = await fetch(url, {
        method: 'POST',
        headers: { 'Stagewire-Dispatch-Id': id },
        body: JSON.stringify(invocation),
      });
      return (await response.json()).outcome;
    };
  }

  test('tells a reopened run from a duplicate', async () => {
    const { worker, invocation } = await workerWithApi();
    const deliver = await deliverer(worker, invocation);
    expect([await deliver('d1'), await deliver('d1'), await deliver('d2')]).toEqual([
      'completed',
      'duplicate',
      'completed',
    ]);
  });

  test('goes back with a failure', async () => {
    const { worker, invocation, seen } = await workerWithApi(() => Promise.reject(new Error('no model')));
    await (await deliverer(worker, invocation))('d1');
    expect(seen.failure).toMatchObject([{ reason: 'no model', dispatchId: 'd1' }]);
  });
});
