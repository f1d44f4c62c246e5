import { Duration } from 'aws-cdk-lib';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import {
  DeduplicationScope,
  FifoThroughputLimit,
  type IQueue,
  Queue,
  QueueEncryption,
  type QueueProps,
} from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { deadLetterName, isFifo } from '../contract/queue-names.ts';

export const MAX_MESSAGE_BYTES = 1_048_576;

export const SHARED_QUEUE_PROPS: QueueProps = {
  enforceSSL: true,
  retentionPeriod: Duration.days(14),
  // CloudFormation has been seen to lower it to 256 KiB on an update, where a template names none.
  maxMessageSizeBytes: MAX_MESSAGE_BYTES,
};

/** A queue with its dead-letter queue, as its consumer and the alarms see it. */
export interface ConsumedQueue extends Construct {
  readonly queue: IQueue;
  readonly deadLetterQueue: IQueue;
  readonly backOff: Duration;
}

export interface FifoQueueProps {
  readonly queueName: string;
  /** The longest that its consumer takes over a batch. */
  readonly consumerTimeout: Duration;
  readonly maxReceiveCount: number;
  /** How long its consumer may keep a message waiting on purpose. @default - not at all */
  readonly backOff?: Duration;
  /** @default - a key that SQS manages */
  readonly encryptionKey?: IKey;
}

/** A queue and its dead-letter queue. Its name says whether it is a high-throughput FIFO queue, or a standard one. */
export class FifoQueue extends Construct implements ConsumedQueue {
  readonly queue: Queue;
  readonly deadLetterQueue: Queue;
  /** Plain text, where `queue.queueName` is a token. */
  readonly queueName: string;
  readonly backOff: Duration;

  constructor(scope: Construct, id: string, props: FifoQueueProps) {
    super(scope, id);
    const { queueName, encryptionKey } = props;
    this.queueName = queueName;
    this.backOff = props.backOff ?? Duration.seconds(0);
    const shared: QueueProps = {
      ...(isFifo(queueName) && {
        fifo: true,
        deduplicationScope: DeduplicationScope.MESSAGE_GROUP,
        fifoThroughputLimit: FifoThroughputLimit.PER_MESSAGE_GROUP_ID,
      }),
      encryption: encryptionKey ? QueueEncryption.KMS : QueueEncryption.SQS_MANAGED,
      encryptionMasterKey: encryptionKey,
      ...SHARED_QUEUE_PROPS,
    };
    this.deadLetterQueue = new Queue(this, 'DeadLetters', { ...shared, queueName: deadLetterName(queueName) });
    this.queue = new Queue(this, 'Queue', {
      ...shared,
      queueName,
      // A producer that names no deduplication id still gets its message in.
      contentBasedDeduplication: isFifo(queueName) || undefined,
      ...redriven(this.deadLetterQueue, props),
    });
  }
}

/** When a message that is not handled comes back, and when it moves to the dead letters. */
export function redriven(
  deadLetters: IQueue,
  { consumerTimeout, maxReceiveCount }: Pick<FifoQueueProps, 'consumerTimeout' | 'maxReceiveCount'>,
): QueueProps {
  return {
    // AWS advises six times the function's timeout, for Lambda's own retries when throttled. But a crashed batch keeps
    // its groups locked for this long, and a message that comes twice does no harm.
    visibilityTimeout: consumerTimeout.plus(Duration.seconds(10)),
    deadLetterQueue: { queue: deadLetters, maxReceiveCount },
  };
}
