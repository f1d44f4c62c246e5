import type { SQSEvent } from 'aws-lambda';
import { handleWorkflowMessage } from '../lib/functions/engine/engine.ts';
import { handleBatch } from '../lib/runtime/batch.ts';
import { runtimeFromEnvironment } from '../lib/runtime/runtime.ts';

const runtime = { ...runtimeFromEnvironment(), isEngine: true as const };

export const handler = runtime.handler((event: SQSEvent) =>
  handleBatch(event, runtime, (message) => handleWorkflowMessage(runtime, message)),
);
