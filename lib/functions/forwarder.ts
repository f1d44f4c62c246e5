import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { SECOND } from '../contract/duration.ts';
import { DeadLetter } from '../contract/errors.ts';
import { parseMessage } from '../contract/messages.ts';
import { forward } from '../delivery/direct.ts';
import type { DeliveryRuntime } from '../delivery/runtime.ts';
import { isLane } from '../delivery/shares.ts';
import { testRequestIn } from '../delivery/testing.ts';
import type { Received } from '../platform/batch.ts';
import { handleGrowingBatch } from '../platform/growing-batch.ts';
import { createLoad } from '../platform/load.ts';
import { sharingCalls } from '../runs/shared-calls.ts';

/** An invocation that has waited this long for an endpoint takes more of its queue's messages meanwhile. */
const PATIENCE = SECOND;
/** Less than a call to AWS may take. */
const LONGEST_POLL_SECONDS = 5;
/** It takes none while it has this much under way, or less time than it needs to hold a stage. */
const FULL = { requests: 200, bytes: 48_000_000, timeLeftMs: 25 * SECOND };

/** Handles a batch of a stage queue, or of the events queue. */
export function forwardBatch(base: DeliveryRuntime, event: SQSEvent, context: Context): Promise<SQSBatchResponse> {
  const runtime = sharingCalls(base, event.Records.length);
  const endsAt = Date.now() + context.getRemainingTimeInMillis();
  const load = createLoad();

  async function handle(received: Received): Promise<number | undefined> {
    const { events } = runtime.config;
    if (received.queue === events?.queue) {
      return (await import('../events/deliver.ts')).deliverEvent(runtime, events, { ...received, endsAt, load });
    }
    const message = parseMessage(received.body);
    if (message.kind === 'stage') await forward(runtime, message, { ...received, endsAt, load });
    // Version 0.2.0 sent both of these through a stage queue.
    else if (message.kind === 'drain') await runtime.queues.send(runtime.queues.runs, received);
    else if (testRequestIn(received.body)) await runtime.queues.send(runtime.queues.pumps, received);
    else throw new DeadLetter('invalid_message', 'this belongs on the workflows queue');
    return undefined;
  }

  const hasRoom = (): boolean =>
    load.requests < FULL.requests && load.bytes < FULL.bytes && endsAt - Date.now() > FULL.timeLeftMs;
  // A poll can outlast the request that it waits beside, so it is long only beside one that has long been open.
  const pollSeconds = (): number =>
    load.waitedMs >= PATIENCE && hasRoom() ? Math.min(LONGEST_POLL_SECONDS, Math.ceil(load.waitedMs / SECOND / 4)) : 0;
  return handleGrowingBatch(event, runtime, handle, { isLane, pollSeconds });
}
