import { setTimeout as sleep } from 'node:timers/promises';
import {
  ChangeMessageVisibilityCommand,
  DeleteMessageBatchCommand,
  type Message,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import type { SQSBatchResponse } from 'aws-lambda';
import { receiveBatch, toRecord } from '../platform/receive.ts';
import type { MappingSpec } from './deployment.ts';
import type { Functions } from './functions.ts';
import type { Manner } from './manner.ts';
import { FIRST_SLOTS, rescale, type Scale } from './scaling.ts';

/** The most invocations of a mapping that sets no limit. */
const MOST = { quick: 50, likeAws: 1250 };
/** How often a mapping that is full looks whether it has grown. */
const GROWTH_TICK = 50;

export interface Poller {
  readonly sqs: SQSClient;
  readonly functions: Functions;
  readonly likeAws: Manner['likeAws'];
  readonly signal: AbortSignal;
}

/** An event source mapping. Resolves once `signal` has aborted and the invocations under way have ended. */
export async function poll(poller: Poller, mapping: MappingSpec): Promise<void> {
  const { sqs, functions, likeAws, signal } = poller;
  const running = new Set<Promise<void>>();
  const most = mapping.maxConcurrency ?? MOST[likeAws ? 'likeAws' : 'quick'];
  const now = (): number => performance.now() * (likeAws?.speed ?? 1);
  let scale: Scale = { slots: likeAws ? Math.min(FIRST_SLOTS, most) : most, at: now() };
  while (!signal.aborted) {
    const before = running.size;
    // Cold starts go one by one here. A batch that queued for one would be hidden for longer than on Lambda.
    const isFull = before >= Math.floor(scale.slots) || functions.isBehind(mapping.functionId);
    const messages = isFull
      ? await Promise.race([...running, sleep(GROWTH_TICK)]).then(() => [])
      : await receiveBatch(sqs, mapping.queueUrl, mapping.batchSize).catch(() => sleep(50, []));
    if (likeAws) scale = rescale(scale, before, most, now());
    if (messages.length === 0) continue;
    // A failed delete only means that the message comes back.
    const work = deliver(poller, mapping, messages)
      .catch(() => undefined)
      .finally(() => running.delete(work));
    running.add(work);
  }
  await Promise.all(running);
}

/** After how many seconds a batch comes back when its invocation has crashed or was throttled. */
function secondsHidden({ likeAws }: Poller, { visibilityMs }: MappingSpec, [first]: Message[], tookMs: number): number {
  if (likeAws) return Math.ceil(Math.max(0, visibilityMs - tookMs) / likeAws.speed / 1000);
  return Number(first?.Attributes?.ApproximateReceiveCount ?? 1) - 1;
}

async function deliver(poller: Poller, mapping: MappingSpec, messages: Message[]): Promise<void> {
  const { sqs, functions } = poller;
  const receivedAt = Date.now();
  let response: SQSBatchResponse | undefined;
  try {
    const Records = messages.map((message) => toRecord(message, mapping.queueArn));
    response = (await functions.invoke(mapping.functionId, { Records })) as SQSBatchResponse | undefined;
  } catch {
    const handles = messages.flatMap(({ ReceiptHandle }) => ReceiptHandle ?? []);
    return release(sqs, mapping.queueUrl, handles, secondsHidden(poller, mapping, messages, Date.now() - receivedAt));
  }
  const failures = mapping.reportsItemFailures ? (response?.batchItemFailures ?? []) : [];
  const Entries = messages
    .filter(({ MessageId }) => !failures.some(({ itemIdentifier }) => itemIdentifier === MessageId))
    .map(({ ReceiptHandle }, index) => ({ Id: String(index), ReceiptHandle }));
  if (Entries.length > 0) await sqs.send(new DeleteMessageBatchCommand({ QueueUrl: mapping.queueUrl, Entries }));
}

/** Makes received messages visible again. */
export async function release(
  sqs: SQSClient,
  QueueUrl: string,
  handles: readonly string[],
  seconds = 0,
): Promise<void> {
  await Promise.allSettled(
    handles.map((ReceiptHandle) =>
      sqs.send(new ChangeMessageVisibilityCommand({ QueueUrl, ReceiptHandle, VisibilityTimeout: seconds })),
    ),
  );
}
