import { randomUUID } from 'node:crypto';
import {
  ChangeMessageVisibilityCommand,
  DeleteMessageCommand,
  GetQueueAttributesCommand,
  type Message,
  ReceiveMessageCommand,
  SendMessageCommand,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import { withoutCredentials } from '../contract/credentials.ts';
import { deadLetterName, isFifo } from '../contract/queue-names.ts';
import { DEAD_LETTER_REASON } from './queues.ts';

export interface DeadLetter {
  readonly id: string;
  readonly sentAt: string;
  readonly reason: string;
  /** Without the credentials that it carried. */
  readonly body: string;
}

/** `redrive` sends a message back to its queue, and `discard` deletes it. */
export type Verdict = 'keep' | 'redrive' | 'discard';

export interface DeadLetterQueue {
  /** SQS's estimate. */
  count(): Promise<number>;
  /** Passes up to `limit` messages to `judge`, oldest first within a group, and does as it says. */
  sift(limit: number, judge: (letter: DeadLetter) => Verdict): Promise<void>;
}

/** SQS gives no reason when it moves a message itself. */
const RECEIVED_TOO_OFTEN = 'it was received too many times without being handled';
/** How long the messages of a command that is killed stay hidden. */
const HOLD_SECONDS = 120;

/** SQS's own redrive cannot serve here: a message that a function dead-lettered names no queue to go back to. */
export function openDeadLetterQueue(sqs: SQSClient, sourceUrl: string): DeadLetterQueue {
  const QueueUrl = sourceUrl.replace(/[^/]+$/, deadLetterName);

  async function receive(limit: number): Promise<Message[]> {
    const { Messages = [] } = await sqs.send(
      new ReceiveMessageCommand({
        QueueUrl,
        MaxNumberOfMessages: Math.min(10, limit),
        // Only a long poll asks all of SQS's servers.
        WaitTimeSeconds: 1,
        VisibilityTimeout: HOLD_SECONDS,
        MessageAttributeNames: ['All'],
        MessageSystemAttributeNames: ['All'],
      }),
    );
    return Messages;
  }

  async function redrive({ Body, Attributes, MessageAttributes = {} }: Message): Promise<void> {
    const { [DEAD_LETTER_REASON]: _reason, ...others } = MessageAttributes;
    await sqs.send(
      new SendMessageCommand({
        QueueUrl: sourceUrl,
        MessageBody: Body,
        MessageAttributes: Object.keys(others).length > 0 ? others : undefined,
        MessageGroupId: Attributes?.MessageGroupId,
        // Under its old id, SQS could accept the message and drop it.
        MessageDeduplicationId: isFifo(sourceUrl) ? randomUUID() : undefined,
      }),
    );
  }

  return {
    async count() {
      const AttributeNames = ['ApproximateNumberOfMessages' as const, 'ApproximateNumberOfMessagesNotVisible' as const];
      const { Attributes = {} } = await sqs.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames }));
      return AttributeNames.reduce((sum, name) => sum + Number(Attributes[name] ?? 0), 0);
    },

    async sift(limit, judge) {
      // What is kept stays hidden until the end, so that each receive brings something new.
      const held = new Map<Message['MessageId'], Message>();
      try {
        for (let left = limit; left > 0; ) {
          const messages = await receive(left);
          if (messages.length === 0) return;
          left -= messages.length;
          const unseen = messages.filter(({ MessageId }) => !held.has(MessageId));
          for (const message of messages) held.set(message.MessageId, message);
          for (const message of unseen) {
            const verdict = judge(letterOf(message, isFifo(sourceUrl)));
            if (verdict === 'keep') continue;
            if (verdict === 'redrive') await redrive(message);
            await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle: message.ReceiptHandle }));
            held.delete(message.MessageId);
          }
        }
      } finally {
        await Promise.allSettled(
          [...held.values()].map(({ ReceiptHandle }) =>
            sqs.send(new ChangeMessageVisibilityCommand({ QueueUrl, ReceiptHandle, VisibilityTimeout: 0 })),
          ),
        );
      }
    },
  };
}

function letterOf({ MessageId = '', Body = '', Attributes, MessageAttributes }: Message, mask: boolean): DeadLetter {
  return {
    id: MessageId,
    sentAt: new Date(Number(Attributes?.SentTimestamp ?? 0)).toISOString(),
    reason: MessageAttributes?.[DEAD_LETTER_REASON]?.StringValue ?? RECEIVED_TOO_OFTEN,
    body: mask ? withoutCredentials(Body) : Body,
  };
}
