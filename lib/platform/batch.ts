import { setTimeout as sleep } from 'node:timers/promises';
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

type Tools = Telemetry & { readonly queues: Queues };

/** How long a lane that is done waits for the rest of its batch, before it spends calls on being free. */
const LINGER_MS = 100;

/**
 * Handles a FIFO batch: groups side by side, and each group in order. A message that must come back takes the rest
 * of its group with it, and no other. One that can never be handled goes to the dead-letter queue with its reason.
 * A lane is a group that only limits concurrency: its messages are handled side by side.
 */
export async function handleBatch(
  event: SQSEvent,
  tools: Tools,
  handle: MessageHandler,
  isLane: (group: string) => boolean = () => false,
): Promise<SQSBatchResponse> {
  const finished = new AbortController();
  const early: Promise<void>[] = [];
  const kept = await Promise.all(
    [...Map.groupBy(event.Records, groupOf)].map(async ([name, group]) => {
      if (!isLane(name)) return handleGroup(group, tools, handle);
      const back = (await Promise.all(group.map((record) => handleGroup([record], tools, handle)))).flat();
      early.push(
        freeLane(
          group.filter((record) => !back.includes(record)),
          tools,
          finished.signal,
        ),
      );
      return back;
    }),
  );
  finished.abort();
  await Promise.all(early);
  return { batchItemFailures: kept.flat().map(({ messageId }) => ({ itemIdentifier: messageId })) };
}

function groupOf({ attributes, messageId }: SQSRecord): string {
  return attributes.MessageGroupId ?? messageId;
}

/** Lambda deletes a batch only when all of it is done, and until then one slow group would keep every lane locked. */
async function freeLane(done: SQSRecord[], { queues }: Tools, finished: AbortSignal): Promise<void> {
  const mustWait = await sleep(LINGER_MS, true, { signal: finished }).catch(() => false);
  // What this cannot delete, Lambda will.
  if (mustWait) await Promise.allSettled(done.map((record) => queues.remove(queueOf(record), record.receiptHandle)));
}

async function handleGroup(group: SQSRecord[], tools: Tools, handle: MessageHandler): Promise<SQSRecord[]> {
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

async function handleRecord(record: SQSRecord, tools: Tools, handle: MessageHandler): Promise<number | undefined> {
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

function queueOf({ eventSourceARN }: SQSRecord): string {
  return eventSourceARN.slice(eventSourceARN.lastIndexOf(':') + 1);
}

async function deadLetter(record: SQSRecord, reason: string, { queues, log, count }: Tools): Promise<void> {
  const { messageId, body, attributes } = record;
  // Only a FIFO queue takes hand-offs, which may carry credentials.
  const kept = isFifo(queueOf(record)) ? withoutCredentials(body) : body;
  const message = { body: kept, group: messageId, deduplicationId: messageId };
  await queues.deadLetter(queueOf(record), message, reason);
  count('DeadLetters');
  log.error('message dead-lettered', { messageId, group: attributes.MessageGroupId, reason });
}

async function postpone(record: SQSRecord, delay: number, { queues, log }: Tools): Promise<void> {
  try {
    await queues.postpone(queueOf(record), record.receiptHandle, delay);
  } catch (error) {
    log.warn("message waits for the queue's own timeout", { messageId: record.messageId, error: messageOf(error) });
  }
}
