import type { SQSEvent } from 'aws-lambda';
import { deliveryRuntimeFromEnvironment } from '../lib/functions/delivery-runtime.ts';
import { forwardBatch } from '../lib/functions/forwarder.ts';

const runtime = deliveryRuntimeFromEnvironment();

export const handler = runtime.handler((event: SQSEvent, context) => forwardBatch(runtime, event, context));
