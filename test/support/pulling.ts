import { afterAll, beforeAll, expect, test } from 'vitest';
import { manual, selfService, startStack } from './stack.ts';
import { until } from './until.ts';
import { startWorker } from './workers.ts';

/** A stack whose tenants pull the operation `analyse`. */
export function usePulling() {
  let stack;

  beforeAll(async () => {
    stack = await startStack({
      workflows: { definitions: { analyse: manual({ operation: 'analyse' }) } },
      forwarder: selfService({ analyse: { retryDelays: [0] } }),
    });
    rig.stack = stack;
  });
  afterAll(() => stack?.stop());

  /** A tenant that has stored a pull destination, and its workers' token. */
  async function customer(keys = {}) {
    const own = await stack.newTenant();
    await stack.request('PUT', '/destinations/analyse', { ...own, body: { provider: 'pull', ...keys } });
    const body = { scopes: ['workflow-runs.claim', 'workflow-runs.update'] };
    return { own, token: (await stack.request('POST', '/tokens', { ...own, body })).body.token };
  }

  /** Declares the tests that every example of a pulling worker passes. */
  function testExample(program, flags, file) {
    const start = (token, seconds) =>
      startWorker([...flags, `examples/workers/${file}`], {
        program,
        env: { STAGEWIRE_API_URL: stack.apiUrl, STAGEWIRE_TOKEN: token, SECONDS_PER_OBJECT: String(seconds) },
      });
    const beating = (runId, own) => until(async () => (await stack.run(runId, own)).stages[0].heartbeat);

    test('is killed during its work, and another finishes the run', async () => {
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

    test('gives up the work of a cancelled run, and so can stop', async () => {
      const { own, token } = await customer({ heartbeatTimeout: '3s' });
      const runId = await stack.launch('analyse', {}, own);
      const worker = await start(token, 600);
      await beating(runId, own);
      await stack.request('POST', `/workflows/runs/${runId}/cancel`, own);
      expect((await worker.stop()).code).toBe(0);
    });
  }

  const rig = { stack, customer, testExample };
  return rig;
}
