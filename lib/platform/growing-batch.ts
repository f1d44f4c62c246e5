import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import type { BatchTools, MessageHandler } from './batch.ts';
import { failuresOf, handleGroup, inOrder, queueOf } from './batch.ts';

export interface Growth {
  /** A lane is a group that only limits concurrency: its messages are handled side by side. */
  isLane(group: string): boolean;
  /** For how many seconds to wait for further messages now, if at all. */
  pollSeconds(): number;
}

/** How long a message that is done waits for the rest of its batch, before a call is spent on deleting it. */
const LINGER_MS = 100;

/**
 * Handles a batch whose messages wait on peers. Lambda deletes a batch only when all of it is done, and adds
 * invocations slowly. So this deletes early what is done, and receives further messages itself while it waits: a
 * request that hangs then costs a socket, and keeps no other message from being handled.
 */
export async function handleGrowingBatch(
  { Records }: SQSEvent,
  tools: BatchTools,
  handle: MessageHandler,
  { isLane, pollSeconds }: Growth,
): Promise<SQSBatchResponse> {
  const source = Records[0]?.eventSourceARN ?? '';
  const finished = new AbortController();
  setMaxListeners(0, finished.signal);
  const lingered = (): Promise<boolean> => sleep(LINGER_MS, true, { signal: finished.signal }).catch(() => false);
  const open = new Set<Promise<unknown>>();
  const deletes: Promise<unknown>[] = [];
  const kept: SQSRecord[] = [];

  /** What this cannot delete is deleted by Lambda, or comes back and is found done. */
  async function remove(done: SQSRecord[], isLambdas: boolean): Promise<void> {
    if (isLambdas && !(await lingered())) return;
    await Promise.allSettled(done.map((record) => tools.queues.remove(queueOf(record), record.receiptHandle)));
  }

  function start(records: SQSRecord[], isLambdas: boolean): void {
    for (const group of inOrder(records, isLane)) {
      const work = handleGroup(group, tools, handle).then((back) => {
        if (isLambdas) kept.push(...back);
        deletes.push(
          remove(
            group.filter((record) => !back.includes(record)),
            isLambdas,
          ),
        );
        open.delete(work);
      });
      open.add(work);
    }
  }

  start(Records, true);
  while (open.size > 0) {
    const seconds = pollSeconds();
    const more = seconds > 0 ? await tools.queues.receive(source, seconds).catch(() => undefined) : undefined;
    if (more) start(more, false);
    else await Promise.race([Promise.all(open), lingered()]);
  }
  finished.abort();
  await Promise.all(deletes);
  return failuresOf(kept);
}
