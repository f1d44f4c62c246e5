import type { SQSEvent } from 'aws-lambda';
import { handleWorkflowMessage } from '../lib/engine/messages.ts';
import { createPurgeFilter } from '../lib/engine/purged.ts';
import { engineRuntimeFromEnvironment } from '../lib/functions/engine-runtime.ts';
import { auditIfAsked } from '../lib/platform/audit.ts';
import { handleBatch } from '../lib/platform/batch.ts';
import { sharingCalls } from '../lib/runs/shared-calls.ts';

const runtime = { ...engineRuntimeFromEnvironment(), isEngine: true as const };
const isPurged = createPurgeFilter(runtime);

export const handler = runtime.handler((event: SQSEvent) => {
  const shared = sharingCalls(runtime, event.Records.length);
  return handleBatch(event, runtime, async (message) => {
    if (message.queue === runtime.config.uploads?.queue) {
      return (await import('../lib/engine/uploads.ts')).handleUploads(shared, message, isPurged);
    }
    return auditIfAsked(message) || (await isPurged(message)) ? undefined : handleWorkflowMessage(shared, message);
  });
});
