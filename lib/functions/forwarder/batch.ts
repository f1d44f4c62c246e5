import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import pLimit, { type LimitFunction } from 'p-limit';
import { DeadLetter } from '../../contract/errors.ts';
import { parseMessage } from '../../contract/messages.ts';
import { testRequestIn } from '../../delivery/testing.ts';
import { drainMessage } from '../../destinations/backlog.ts';
import { lanesOf, parseLane } from '../../destinations/lanes.ts';
import { handleBatch, type Received } from '../../platform/batch.ts';
import { forward } from './forwarder.ts';
import type { ForwarderRuntime } from './runtime.ts';

/** Handles a batch of one queue. A lane's messages go out together, as far as `maxConcurrency` allows. */
export function forwardBatch(runtime: ForwarderRuntime, event: SQSEvent, context: Context): Promise<SQSBatchResponse> {
  const endsAt = Date.now() + context.getRemainingTimeInMillis();
  const turns = new Map<string, LimitFunction>();

  async function handle(received: Received): Promise<number | undefined> {
    const { events } = runtime.config;
    if (received.queue === events?.queue)
      return (await import('../../events/deliver.ts')).deliverEvent(runtime, events, received);
    const test = testRequestIn(received.body);
    if (test) return (await import('../../delivery/send-test.ts')).sendTest(runtime, runtime.tools, test);
    const message = parseMessage(received.body);
    if (message.kind === 'drain') {
      // It came this way only to wait behind the lane's deliveries.
      await runtime.queues.send(runtime.queues.workflows, drainMessage(message));
      return undefined;
    }
    if (message.kind !== 'stage') throw new DeadLetter('invalid_message', 'this belongs on the workflows queue');
    const lane = parseLane(received.group);
    const listing = lane && (await runtime.directory.get(lane.id));
    const lanes = listing && lanesOf(runtime.config, listing, message.operation);
    const inTurn = turns.get(received.group) ?? pLimit(lanes?.width ?? Number.POSITIVE_INFINITY);
    turns.set(received.group, inTurn);
    return inTurn(() => forward(runtime, message, { ...received, endsAt }));
  }

  return handleBatch(event, runtime, handle, (group) => parseLane(group) !== undefined);
}
