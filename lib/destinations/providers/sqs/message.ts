import { createHash } from 'node:crypto';
import type { SendMessageCommandInput } from '@aws-sdk/client-sqs';
import { HEADERS } from '../../../contract/schema-names.ts';
import type { Delivery } from '../../core/transport.ts';

/** SQS's limit, for the body and the attributes together. */
export const MAX_MESSAGE_BYTES = 1_048_576;

const digest = (...parts: unknown[]): string => createHash('sha256').update(JSON.stringify(parts)).digest('hex');

export function messageFor(queueUrl: string, delivery: Delivery): { input: SendMessageCommandInput; bytes: number } {
  const { executionId, webhookId, traceparent, headers, contentType = 'application/json' } = delivery;
  // The only characters that JSON may hold and SQS may not. Escaped, they read the same.
  const body = delivery.body.toString().replace(/[\ufffe\uffff]/g, (found) => `\\u${found.charCodeAt(0).toString(16)}`);
  const attributes = Object.entries({
    ...{ ...headers, traceparent },
    ...{ 'Idempotency-Key': executionId, 'Content-Type': contentType },
  });
  const input = {
    QueueUrl: queueUrl,
    MessageBody: body,
    MessageAttributes: Object.fromEntries(
      attributes.map(([name, StringValue]) => [name, { DataType: 'String', StringValue }]),
    ),
    ...(queueUrl.endsWith('.fifo') && {
      // A group for each stage, so that none waits for another.
      MessageGroupId: digest(executionId),
      // SQS drops a repeated attempt, and keeps a new dispatch.
      MessageDeduplicationId: digest(executionId, webhookId, headers?.[HEADERS.dispatchId]),
    }),
  };
  return {
    input,
    bytes: Buffer.byteLength(body + attributes.map(([name, value]) => `${name}String${value}`).join('')),
  };
}
