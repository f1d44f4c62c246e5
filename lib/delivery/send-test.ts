import { SECOND } from '../contract/duration.ts';
import { StageFailure } from '../contract/errors.ts';
import { executionIdOf, newTraceId } from '../contract/identities.ts';
import type { Invocation } from '../contract/invocation.ts';
import { INVOCATION_SCHEMA } from '../contract/schema-names.ts';
import type { Delivery } from '../destinations/core/transport.ts';
import { fileDestinationId } from '../destinations/directory.ts';
import { createSender, type Sender, type SenderTools } from '../destinations/senders.ts';
import { readStored } from '../destinations/stored.ts';
import { openSender } from '../destinations/stored-senders.ts';
import { traceparentOf } from '../destinations/traceparent.ts';
import type { Runtime } from '../functions/runtime.ts';
import type { TestReport, TestRequest } from './testing.ts';

/** For the report to reach the request that waits for it. */
const MARGIN = 2 * SECOND;

/** Sends a sample invocation, once, and stores how it went. It counts toward no run and no destination's health. */
export async function sendTest(runtime: Runtime, tools: SenderTools, request: TestRequest): Promise<undefined> {
  const startedAt = Date.now();
  const timeLeft = Math.floor((request.until - MARGIN - startedAt) / SECOND) * SECOND;
  if (timeLeft <= 0) return;
  let report: Omit<TestReport, 'durationMs'>;
  try {
    const sender = await senderFor(runtime, tools, request.destinationId, timeLeft);
    const receipt = await sender.deliver(sampleFor(request)).finally(() => sender.close());
    const { status } = receipt;
    report =
      'error' in receipt ? { outcome: 'failed', status, error: receipt.error } : { outcome: 'delivered', status };
  } catch (error) {
    if (!(error instanceof StageFailure)) throw error;
    report = { outcome: 'failed', error: error.message };
  }
  runtime.log.info('test sent', { ...request.tenant, operation: request.operation, ...report });
  const durationMs = Date.now() - startedAt;
  await runtime.destinations.reportTest(request.testId, JSON.stringify({ ...report, durationMs }));
}

/** Past every cache, so that a test right after a change tries that change. */
async function senderFor(runtime: Runtime, tools: SenderTools, id: string, maxTimeoutMs: number): Promise<Sender> {
  const inFile = runtime.config.destinations.find(({ name }) => fileDestinationId(name) === id);
  if (inFile) return createSender({ ...inFile, timeoutMs: Math.min(inFile.timeoutMs, maxTimeoutMs) }, tools);
  const [stored] = await readStored(runtime.destinations, [id]);
  if (!stored) throw new StageFailure('no_destination', 'the destination was deleted');
  return openSender(stored, tools, maxTimeoutMs);
}

function sampleFor({ testId, operation, tenant, fields }: TestRequest): Delivery {
  const run = { runId: testId, tenant: { ...tenant }, workflow: { id: 'test', name: 'test' } };
  const [executionId, traceId] = [executionIdOf(run, operation), newTraceId()];
  const invocation: Invocation = {
    ...{ schema: INVOCATION_SCHEMA, executionId, traceId, ...run },
    stage: { operation },
    media: { key: 'test/sample.mp4' },
    device: { key: 'test', name: 'Test camera' },
    data: fields.length > 0 ? Object.fromEntries(fields.map((name) => [name, null])) : undefined,
  };
  return {
    executionId,
    traceparent: traceparentOf(traceId),
    body: Buffer.from(JSON.stringify(invocation)),
    headers: { 'Stagewire-Test': 'true', 'Stagewire-Dispatch-Id': testId },
  };
}
