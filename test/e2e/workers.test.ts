import { describe, expect, test, vi } from 'vitest';
import { readInvocation } from '../../lib/sdk/worker/invocation.ts';
import { createWorker } from '../../lib/sdk/worker.ts';
import { FROM_SOURCE, useExampleStack } from '../support/example-workers.ts';
import { startWorker } from '../support/workers.ts';

const rig = useExampleStack();
const { env } = rig;

const workerThat = (work, options = {}) =>
  createWorker({ callbackOrigin: rig.stack.apiUrl, token: env.STAGEWIRE_TOKEN, log: vi.fn(), ...options }, work);

test('the example webhook worker answers signed invocations, and stops on SIGTERM', async () => {
  const worker = await startWorker([FROM_SOURCE, 'examples/workers/webhook.ts'], { env });
  await rig.expectWebhookWorker();
  expect((await worker.stop()).code).toBe(0);
});

describe('a worker against the real API', () => {
  async function held() {
    const runId = await rig.stack.launch('held');
    return readInvocation(Buffer.from((await rig.receiver.first(runId)).text));
  }

  test("fails the stage with the API's words when a block is refused, and works again on a retry", async () => {
    const invocation = await held();
    const marker = (startTimestamp) => ({ blocks: [{ type: 'marker', data: { name: 'person', startTimestamp } }] });
    const worker = workerThat(vi.fn().mockReturnValueOnce(marker(0)).mockReturnValueOnce(marker(1790258401)));
    await worker.handle(invocation);
    expect((await rig.stack.ended(invocation.runId)).stages[0].reason).toContain('startTimestamp must be at least 1');
    await rig.stack.request('POST', `/workflows/runs/${invocation.runId}/stages/held/retry`);
    await worker.handle(invocation);
    expect((await rig.stack.ended(invocation.runId)).state).toBe('completed');
  });

  test('renews the signed URL, with a token picked by tenant', async () => {
    const invocation = await held();
    const token = ({ tenant }) => ({ yard: env.STAGEWIRE_TOKEN })[tenant.projectId];
    await workerThat(async (_, { signedUrl }) => ({ result: { url: await signedUrl() } }), { token }).handle(
      invocation,
    );
    expect((await rig.stack.ended(invocation.runId)).results.held.url).toContain(`${invocation.media.key}?X-Amz-`);
  });

  test('lets go of a run that was cancelled', async () => {
    const invocation = await held();
    await rig.stack.request('POST', `/workflows/runs/${invocation.runId}/cancel`);
    expect((await workerThat(vi.fn()).handle(invocation)).outcome).toBe('closed');
  });
});
