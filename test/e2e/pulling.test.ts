import { join } from 'node:path';
import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createWorker, poll } from '../../lib/sdk/worker.ts';
import { findProgram } from '../support/programs.ts';
import { manual, selfService, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { startWorker } from '../support/workers.ts';

const python = findProgram('python3', 'install Python 3.9 or later');
let stack;

beforeAll(async () => {
  stack = await startStack({
    workflows: { definitions: { analyse: manual({ operation: 'analyse' }) } },
    forwarder: selfService({ analyse: { retryDelays: [0] } }),
  });
});
afterAll(() => stack?.stop());

/** A tenant that has stored a pull destination, and its workers' token. */
async function customer(keys = {}) {
  const own = await stack.newTenant();
  await stack.request('PUT', '/destinations/analyse', { ...own, body: { provider: 'pull', ...keys } });
  const body = { scopes: ['workflow-runs.claim', 'workflow-runs.update'] };
  return { own, token: (await stack.request('POST', '/tokens', { ...own, body })).body.token };
}

test('eight workers pull 500 runs, and each is claimed once', { timeout: 300_000 }, async () => {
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

describe.each([
  ['pull.ts', ['--conditions=stagewire-source'], process.execPath],
  ['pull.py', ['-S'], python && join(python, 'python3')],
])('the example %s', (file, flags, program) => {
  const start = (token, seconds) =>
    startWorker([...flags, `examples/workers/${file}`], {
      program,
      env: { STAGEWIRE_API_URL: stack.apiUrl, STAGEWIRE_TOKEN: token, SECONDS_PER_OBJECT: String(seconds) },
    });
  const beating = (runId, own) => until(async () => (await stack.run(runId, own)).stages[0].heartbeat);

  test.skipIf(!program)('is killed during its work, and another finishes the run', async () => {
    const { own, token } = await customer({ heartbeatTimeout: '3s' });
    const runId = await stack.launch('analyse', {}, own);
    const doomed = await start(token, 600);
    await beating(runId, own);
    await doomed.stop('SIGKILL');

    const heir = await start(token, 0);
    const { results, stages } = await stack.ended(runId, own);
    expect(results.analyse).toEqual({ decision: 'review' });
    expect(stages[0].attempts.map(({ outcome }) => outcome)).toEqual(['delivered', 'retrying', 'delivered']);
    expect((await heir.stop()).code).toBe(0);
  });

  test.skipIf(!program)('gives up the work of a cancelled run, and so can stop', async () => {
    const { own, token } = await customer({ heartbeatTimeout: '3s' });
    const runId = await stack.launch('analyse', {}, own);
    const worker = await start(token, 600);
    await beating(runId, own);
    await stack.request('POST', `/workflows/runs/${runId}/cancel`, own);
    expect((await worker.stop()).code).toBe(0);
  });
});
