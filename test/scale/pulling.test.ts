import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { createWorker, poll } from '../../lib/sdk/worker.ts';
import { usePulling } from '../support/pulling.ts';
import { until } from '../support/until.ts';

const rig = usePulling();

test('eight workers pull 500 runs, and each is claimed once', { timeout: 300_000 }, async () => {
  const { stack, customer } = rig;
  const { own, token } = await customer();
  const worked = [];
  const consumers = Array.from({ length: 8 }, (_, index) => {
    const work = ({ runId }) => void worked.push({ runId, index });
    const worker = createWorker({ callbackOrigin: stack.apiUrl, token, log() {} }, work);
    return poll(worker, { operation: 'analyse', concurrency: 3, idleMs: 200 });
  });
  const runIds = await pLimit(10).map(Array.from({ length: 500 }), () => stack.launch('analyse', {}, own));
  await until(() => worked.length >= runIds.length, 240_000);
  await Promise.all(consumers.map(({ stop }) => stop()));

  expect(worked.map(({ runId }) => runId).sort()).toEqual(runIds.sort());
  expect(new Set(worked.map(({ index }) => index)).size).toBe(8);
  const runs = await pLimit(10).map(runIds, (runId) => stack.stores.runs.get({ ...own, runId }));
  expect(new Set(runs.map(({ state, attempts }) => `${state} ${JSON.parse(attempts[0]).length}`))).toEqual(
    new Set(['completed 1']),
  );
});
