import pLimit from 'p-limit';
import { expect, onTestFinished, test } from 'vitest';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { healthNamed, rowsOf, sharedConfig, tenantNamed } from '../support/backlog.ts';
import { handOff } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

const RUNS = 2000;
const PROBE_EVERY = 1000;

test('2,000 runs wait out an outage that is longer than their retries, at no cost, and then complete', {
  timeout: 600_000,
}, async () => {
  let status = 503;
  const arrivals = [];
  const receiver = await startReceiver(({ invocation }) => {
    arrivals.push({ at: Date.now(), runId: invocation.runId, status });
    return status;
  });
  const binding = { maxRetries: 2, retryDelays: [`${PROBE_EVERY}ms`] };
  const stack = await startStack(sharedConfig(receiver.url, { down: { whenDown: 'hold' }, other: {} }, { binding }), {
    pace: { minuteMs: 1000, repairAfterMs: 120_000 },
  });
  onTestFinished(() => Promise.all([stack.stop(), receiver.stop()]));

  const addresses = await pLimit(20).map(Array.from({ length: RUNS }), async () => {
    const body = handOff({ user: tenantNamed('down') });
    await stack.enqueue(body);
    return { runId: automaticRunId(body.key, 'down', workflowIdOf('ask')), tenant: body.user };
  });
  await expect
    .poll(() => healthNamed(stack, 'down'), { timeout: 240_000, interval: 500 })
    .toMatchObject({ state: 'down', held: RUNS });

  // What waiting costs is a few calls for each probe, however many stages are held.
  const before = arrivals.length;
  stack.calls.length = 0;
  await until(() => arrivals.length >= before + 4);
  expect(stack.calls.length).toBeLessThan(RUNS / 10);
  const probes = arrivals.slice(before);
  for (const [index, { at }] of probes.slice(1).entries())
    expect(at - probes[index].at).toBeGreaterThanOrEqual(PROBE_EVERY);

  status = 200;
  const delivered = () => arrivals.filter((arrival) => arrival.status === 200).map(({ runId }) => runId);
  await until(() => delivered().length >= RUNS, 300_000);
  await pLimit(10).map(addresses, (address) =>
    until(async () => (await stack.stores.runs.get(address)).state === 'completed'),
  );
  expect(delivered().sort()).toEqual(addresses.map(({ runId }) => runId).sort());
  await expect.poll(() => rowsOf(stack, 'down')).toEqual([]);
});
