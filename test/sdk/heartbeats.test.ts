import { once } from 'node:events';
import { describe, expect, test, vi } from 'vitest';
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

  test('stop at the 404 of a server without them, and the work goes on', async () => {
    const work = async (_, { heartbeat, signal }) => {
      await heartbeat();
      vi.useFakeTimers({ toFake: ['setTimeout'] });
      await heartbeat();
      const timers = vi.getTimerCount();
      vi.useRealTimers();
      return { result: { aborted: signal.aborted, timers } };
    };
    const { worker, invocation, seen } = await workerWithApi(work, { heartbeat: () => 404 });
    await worker.handle(invocation);
    expect([seen.heartbeat.length, seen.result[0].result]).toEqual([1, { aborted: false, timers: 0 }]);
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
