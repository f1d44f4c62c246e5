import type { SQSEvent } from 'aws-lambda';
import { DeadLetter } from '../lib/contract/errors.ts';
import { parseMessage } from '../lib/contract/messages.ts';
import { pump } from '../lib/delivery/pump/pump.ts';
import { sendTest } from '../lib/delivery/send-test.ts';
import { testRequestIn } from '../lib/delivery/testing.ts';
import { deliveryRuntimeFromEnvironment } from '../lib/functions/delivery-runtime.ts';
import { handleBatch } from '../lib/platform/batch.ts';
import { sharingCalls } from '../lib/runs/shared-calls.ts';

const runtime = deliveryRuntimeFromEnvironment();

export const handler = runtime.handler((event: SQSEvent, context) =>
  handleBatch(event, runtime, async ({ body }) => {
    const test = testRequestIn(body);
    if (test) return sendTest(runtime, runtime.tools, test);
    const message = parseMessage(body);
    if (message.kind !== 'pump') throw new DeadLetter('invalid_message', 'this belongs on the workflows queue');
    await pump(sharingCalls(runtime), message.share, Date.now() + context.getRemainingTimeInMillis());
    return undefined;
  }),
);
