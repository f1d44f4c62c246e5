import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import { withoutCredentials } from '../contract/credentials.ts';
import { MINUTE, SECOND } from '../contract/duration.ts';
import { DeadLetter, InputError, messageOf } from '../contract/errors.ts';
import { isFifo } from '../contract/queue-names.ts';
import type { Queues } from './queues.ts';
import { errorFields, type Telemetry } from './telemetry.ts';

export interface Received {
  readonly id: string;
  /** The name of the queue that it came from. */
  readonly queue: string;
  readonly group: string;
  readonly body: string;
  readonly sentAt: number;
  /** From 1. Throttling uses up receives, so this is an upper bound on the attempts. */
  readonly receives: number;
}

/** Returns how many milliseconds from now the message should come back, or nothing when it is done with. */
export type MessageHandler = (message: Received) => Promise<number | undefined>;

export type BatchTools = Telemetry & { readonly queues: Queues };

/**
 * Handles a batch: groups side by side, and each group of a FIFO queue in order. A message that must come back takes
 * the rest of its group with it, and no other. One that can never be handled goes to the dead-letter queue with its reason.
 */
export async function handleBatch(
  event: SQSEvent,
  tools: BatchTools,
  handle: MessageHandler,
): Promise<SQSBatchResponse> {
  const kept = await Promise.all(inOrder(event.Records).map((group) => handleGroup(group, tools, handle)));
  return failuresOf(kept.flat());
}

/** The records as lists that must each be handled in order. On a standard queue, a group is only for fairness. */
export function inOrder(records: SQSRecord[], isUnordered: (group: string) => boolean = () => false): SQSRecord[][] {
  const orderOf = (record: SQSRecord): string =>
    isFifo(queueOf(record)) && !isUnordered(groupOf(record)) ? groupOf(record) : record.messageId;
  return [...Map.groupBy(records, orderOf).values()];
}

export function failuresOf(kept: SQSRecord[]): SQSBatchResponse {
  return { batchItemFailures: kept.map(({ messageId }) => ({ itemIdentifier: messageId })) };
}

function groupOf({ attributes, messageId }: SQSRecord): string {
  return attributes.MessageGroupId ?? messageId;
}

/** Gives the records that are to come back. It never rejects. */
export async function handleGroup(group: SQSRecord[], tools: BatchTools, handle: MessageHandler): Promise<SQSRecord[]> {
  for (const [index, record] of group.entries()) {
    const delay = await handleRecord(record, tools, handle);
    if (delay === undefined) continue;
    // The group stays locked while any of its messages is invisible, so they all get the same delay.
    const rest = group.slice(index);
    await Promise.all(rest.map((kept) => postpone(kept, delay, tools)));
    return rest;
  }
  return [];
}

async function handleRecord(record: SQSRecord, tools: BatchTools, handle: MessageHandler): Promise<number | undefined> {
  const { messageId, attributes } = record;
  const receives = Number(attributes.ApproximateReceiveCount);
  try {
    try {
      const body = await tools.queues.open(record.body);
      return await handle({
        id: messageId,
        queue: queueOf(record),
        group: groupOf(record),
        body,
        sentAt: Number(attributes.SentTimestamp),
        receives,
      });
    } catch (error) {
      if (!(error instanceof DeadLetter || error instanceof InputError)) throw error;
      await deadLetter(record, error.message, tools);
      return undefined;
    }
  } catch (error) {
    tools.count('MessageErrors');
    tools.log.error('message will be retried', {
      messageId,
      group: attributes.MessageGroupId,
      ...errorFields(error),
    });
    return Math.min(5 * MINUTE, SECOND * 2 ** (receives - 1));
  }
}

export function queueOf({ eventSourceARN }: SQSRecord): string {
  return eventSourceARN.slice(eventSourceARN.lastIndexOf(':') + 1);
}

async function deadLetter(record: SQSRecord, reason: string, { queues, log, count }: BatchTools): Promise<void> {
  const { messageId, body, attributes } = record;
  // Only a FIFO queue takes hand-offs, which may carry credentials.
  const kept = isFifo(queueOf(record)) ? withoutCredentials(body) : body;
  const message = { body: kept, group: messageId, deduplicationId: messageId };
  await queues.deadLetter(queueOf(record), message, reason);
  count('DeadLetters');
  log.error('message dead-lettered', { messageId, group: attributes.MessageGroupId, reason });
}

async function postpone(record: SQSRecord, delay: number, { queues, log }: BatchTools): Promise<void> {
  try {
    await queues.postpone(queueOf(record), record.receiptHandle, delay);
  } catch (error) {
    log.warn("message waits for the queue's own timeout", { messageId: record.messageId, error: messageOf(error) });
  }
}
