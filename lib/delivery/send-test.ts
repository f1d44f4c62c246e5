import { SECOND } from '../contract/duration.ts';
import { StageFailure } from '../contract/errors.ts';
import { fileDestinationId } from '../destinations/directory.ts';
import { createSender, type Sender, type SenderTools } from '../destinations/sender.ts';
import { readStored } from '../destinations/stored.ts';
import { openSender } from '../destinations/stored-senders.ts';
import type { DeliveryBackend } from './backend.ts';
import { testDelivery } from './test-delivery.ts';
import type { TestReport, TestRequest } from './testing.ts';

/** For the report to reach the request that waits for it. */
const MARGIN = 2 * SECOND;

/** Sends a test invocation, once, and stores how it went. It counts toward no run and no destination's health. */
export async function sendTest(runtime: DeliveryBackend, tools: SenderTools, request: TestRequest): Promise<undefined> {
  const startedAt = Date.now();
  const timeLeft = Math.floor((request.until - MARGIN - startedAt) / SECOND) * SECOND;
  if (timeLeft <= 0) return;
  let report: Omit<TestReport, 'durationMs'>;
  try {
    const delivery = await testDelivery(runtime, request);
    const sender = await senderFor(runtime, tools, request.destinationId, timeLeft);
    const receipt = await sender.deliver(delivery).finally(() => sender.close());
    const { status } = receipt;
    report =
      'error' in receipt ? { outcome: 'failed', status, error: receipt.error } : { outcome: 'delivered', status };
  } catch (error) {
    if (!(error instanceof StageFailure)) throw error;
    report = { outcome: 'failed', error: error.message };
  }
  runtime.log.info('test sent', { ...request.tenant, operation: request.operation, ...report });
  const durationMs = Date.now() - startedAt;
  await runtime.destinations.reportTest(
    request.testId,
    JSON.stringify({ ...report, video: request.video, durationMs }),
  );
}

/** Past every cache, so that a test right after a change tries that change. */
async function senderFor(
  runtime: DeliveryBackend,
  tools: SenderTools,
  id: string,
  maxTimeoutMs: number,
): Promise<Sender> {
  const inFile = runtime.config.destinations.find(({ name }) => fileDestinationId(name) === id);
  if (inFile) return createSender({ ...inFile, timeoutMs: Math.min(inFile.timeoutMs, maxTimeoutMs) }, tools);
  const [stored] = await readStored(runtime.destinations, [id]);
  if (!stored) throw new StageFailure('no_destination', 'the destination was deleted');
  return openSender(stored, tools, maxTimeoutMs);
}
