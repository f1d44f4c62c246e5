import { randomUUID } from 'node:crypto';
import {
  ChangeMessageVisibilityCommand,
  DeleteMessageCommand,
  SendMessageBatchCommand,
  SendMessageCommand,
  SQSClient,
} from '@aws-sdk/client-sqs';
import type { SQSRecord } from 'aws-lambda';
import { DeadLetter, isNamed, Outage } from '../contract/errors.ts';
import { LIMITS } from '../contract/limits.ts';
import { deadLetterName, isFifo } from '../contract/queue-names.ts';
import { clip } from '../contract/text.ts';
import { type AwsOptions, clientOptions } from './clients.ts';
import { PREFIXES } from './layout.ts';
import { receiveBatch, toRecord } from './receive.ts';
import type { Objects } from './s3.ts';

export interface Outgoing {
  readonly body: string;
  /** On a standard queue it gives fairness between groups, and no order. */
  readonly group: string;
  /** On a standard queue only. It is rounded down to whole seconds. */
  readonly delayMs?: number;
  /** SQS accepts and drops a repeated id for five minutes, even after the first was deleted. Default: a fresh one. */
  readonly deduplicationId?: string;
}

/** Queues go by name: they all share the account and region of the workflows queue. */
export interface Queues {
  /** Takes hand-offs. */
  readonly workflows: string;
  /** Takes the engine's work on open runs, which must not wait behind hand-offs. */
  readonly runs: string;
  readonly pumps: string;
  /** A body that SQS cannot hold goes to S3, and the message points to it. */
  send(queue: string, message: Outgoing): Promise<void>;
  /** For small bodies only. */
  sendAll(queue: string, messages: readonly Outgoing[]): Promise<void>;
  /** Up to ten small bodies in one call. Gives the error of each one that SQS refused. */
  sendEach(queue: string, messages: readonly Outgoing[]): Promise<(Error | undefined)[]>;
  /** A received body, or the text that it points to. */
  open(body: string): Promise<string>;
  /** FIFO has no delay per message, so a back-off is a longer invisibility. */
  postpone(queue: string, receiptHandle: string, milliseconds: number): Promise<void>;
  /** Waits for a batch, as Lambda would pass it. */
  receive(queueArn: string, waitSeconds: number): Promise<SQSRecord[]>;
  /** Deletes a message before Lambda would. */
  remove(queue: string, receiptHandle: string): Promise<void>;
  deadLetter(queue: string, message: Outgoing, reason: string): Promise<void>;
}

/** SQS holds 1,048,576 bytes, attributes included. */
const MAX_BODY_BYTES = 1_046_000;
export const BATCH_SIZE = 10;
/** The SQS Extended Client's convention, for which Java, Python, Go and .NET have readers. */
const POINTER_CLASS = 'software.amazon.payloadoffloading.PayloadS3Pointer';
export const DEAD_LETTER_REASON = 'reason';

/** SQS refuses these two characters, and `JSON.stringify` leaves them raw. In JSON they occur only within strings. */
function escapeForSqs(json: string): string {
  return json.replace(/[\ufffe\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16)}`);
}

/** By default the SDK goes to the host in a queue's URL, which an emulator may give as that of AWS itself. */
export function createSqsClient(aws: AwsOptions): SQSClient {
  return new SQSClient({ ...clientOptions(aws), useQueueUrlAsEndpoint: false });
}

export interface QueueNames extends Pick<Queues, 'runs' | 'pumps'> {
  readonly workflowsUrl: string;
}

export function createQueues(
  { workflowsUrl, runs, pumps }: QueueNames,
  bucket: string,
  objects: Objects,
  aws: AwsOptions,
): Queues {
  const client = createSqsClient(aws);
  const folder = workflowsUrl.slice(0, workflowsUrl.lastIndexOf('/') + 1);
  const entryOf = (queue: string, { body, group, delayMs = 0, deduplicationId = randomUUID() }: Outgoing) => ({
    MessageBody: body,
    MessageGroupId: group,
    ...(isFifo(queue)
      ? { MessageDeduplicationId: deduplicationId }
      : { DelaySeconds: Math.max(0, Math.floor(delayMs / 1000)) }),
  });

  async function send(queue: string, message: Outgoing, reason?: string): Promise<void> {
    let body = escapeForSqs(message.body);
    const bytes = Buffer.byteLength(body);
    const attributes: Record<string, { DataType: string; StringValue: string }> = {};
    if (reason) attributes[DEAD_LETTER_REASON] = { DataType: 'String', StringValue: escapeForSqs(clip(reason, 1000)) };
    if (bytes > MAX_BODY_BYTES) {
      const s3Key = `${PREFIXES.messages}${queue}/${randomUUID()}.json`;
      await objects.put(bucket, s3Key, message.body);
      body = JSON.stringify([POINTER_CLASS, { s3BucketName: bucket, s3Key }]);
      attributes.ExtendedPayloadSize = { DataType: 'Number', StringValue: String(Buffer.byteLength(message.body)) };
    }
    const MessageAttributes = Object.keys(attributes).length > 0 ? attributes : undefined;
    const input = { QueueUrl: folder + queue, ...entryOf(queue, { ...message, body }), MessageAttributes };
    await client.send(new SendMessageCommand(input));
  }

  async function sendEach(queue: string, messages: readonly Outgoing[]): Promise<(Error | undefined)[]> {
    const Entries = messages.map((message, index) => ({
      Id: String(index),
      ...entryOf(queue, { ...message, body: escapeForSqs(message.body) }),
    }));
    // A batch can answer 200 and still refuse some of its entries.
    const { Failed = [] } = await client.send(new SendMessageBatchCommand({ QueueUrl: folder + queue, Entries }));
    return Entries.map((entry) => {
      const failure = Failed.find(({ Id }) => Id === entry.Id);
      return failure && new Outage(`SQS refused a message of a batch: ${failure.Code}`);
    });
  }

  return {
    sendEach,
    runs,
    pumps,
    workflows: workflowsUrl.slice(folder.length),
    send: (queue, message) => send(queue, message),
    deadLetter: (queue, message, reason) => send(deadLetterName(queue), message, reason),

    async sendAll(queue, messages) {
      for (let start = 0; start < messages.length; start += BATCH_SIZE) {
        const refusal = (await sendEach(queue, messages.slice(start, start + BATCH_SIZE))).find(Boolean);
        if (refusal) throw refusal;
      }
    },

    async open(body) {
      const pointer = pointerIn(body);
      if (!pointer) return body;
      // Whoever may send a message must not be able to make us read any other object.
      if (
        pointer.s3BucketName !== bucket ||
        !pointer.s3Key?.startsWith?.(PREFIXES.messages) ||
        pointer.s3Key.includes('..')
      ) {
        throw new DeadLetter('invalid_message', `a large message must be in s3://${bucket}/${PREFIXES.messages}`);
      }
      try {
        return await objects.get(bucket, pointer.s3Key, LIMITS.messageBytes);
      } catch (error) {
        // S3 says that an object is missing only to a role that may list the bucket, and a handler's may not.
        if (isNamed(error, 'NoSuchKey', 'AccessDenied'))
          throw new DeadLetter(
            'invalid_message',
            'the message points to a missing object, or one that may not be read',
          );
        throw error;
      }
    },

    async receive(queueArn, waitSeconds) {
      const QueueUrl = folder + queueArn.split(':').at(-1);
      return (await receiveBatch(client, QueueUrl, BATCH_SIZE, waitSeconds)).map((message) =>
        toRecord(message, queueArn),
      );
    },

    async remove(queue, ReceiptHandle) {
      await client.send(new DeleteMessageCommand({ QueueUrl: folder + queue, ReceiptHandle }));
    },

    async postpone(queue, ReceiptHandle, milliseconds) {
      const VisibilityTimeout = Math.ceil(milliseconds / 1000);
      await client.send(
        new ChangeMessageVisibilityCommand({ QueueUrl: folder + queue, ReceiptHandle, VisibilityTimeout }),
      );
    },
  };
}

function pointerIn(body: string): { s3BucketName?: string; s3Key?: string } | undefined {
  if (body.length > 4096 || !body.includes(POINTER_CLASS)) return undefined;
  try {
    const parsed: unknown = JSON.parse(body);
    return Array.isArray(parsed) && parsed[0] === POINTER_CLASS ? (parsed[1] ?? {}) : undefined;
  } catch {
    return undefined;
  }
}
