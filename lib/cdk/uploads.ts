import { Aws, Duration, Stack, Token } from 'aws-cdk-lib';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { CfnBucket, IBucket } from 'aws-cdk-lib/aws-s3';
import { type IQueue, Queue, QueueEncryption, type QueueProps } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { deadLetterName } from '../contract/queue-names.ts';
import { type ConsumedQueue, type FifoQueueProps, redriven, SHARED_QUEUE_PROPS } from './fifo-queue.ts';

export interface UploadsQueueProps extends Pick<FifoQueueProps, 'queueName' | 'consumerTimeout' | 'maxReceiveCount'> {
  readonly bucket: IBucket;
  /** Whether this stack made the bucket. The notifications of any other are its owner's. */
  readonly ownsBucket: boolean;
}

/** The queue that the media bucket notifies. S3 cannot notify a FIFO queue. */
export class UploadsQueue extends Construct {
  private readonly queue: Queue;

  constructor(scope: Construct, id: string, props: UploadsQueueProps) {
    super(scope, id);
    const { queueName, bucket, ownsBucket } = props;
    // Under a key of the operator's, S3 could send only once that key's own policy allowed it.
    const shared: QueueProps = { ...SHARED_QUEUE_PROPS, encryption: QueueEncryption.SQS_MANAGED };
    const deadLetters = new Queue(this, 'DeadLetters', { ...shared, queueName: deadLetterName(queueName) });
    const queue = new Queue(this, 'Queue', { ...shared, queueName, ...redriven(deadLetters, props) });
    this.queue = queue;

    // A bucket needs this policy before it can notify, so the policy cannot wait for a name that is yet to be made.
    const conditions = Token.isUnresolved(bucket.bucketName)
      ? { StringEquals: { 'aws:SourceAccount': Aws.ACCOUNT_ID } }
      : { ArnEquals: { 'aws:SourceArn': `arn:${Aws.PARTITION}:s3:::${bucket.bucketName}` } };
    queue.addToResourcePolicy(
      new PolicyStatement({
        principals: [new ServicePrincipal('s3.amazonaws.com')],
        actions: ['sqs:SendMessage'],
        resources: [queue.queueArn],
        conditions,
      }),
    );
    if (!ownsBucket) return;
    // `addEventNotification` would deploy a function with a role to do this.
    const resource = bucket.node.defaultChild as CfnBucket;
    resource.notificationConfiguration = {
      queueConfigurations: [{ event: 's3:ObjectCreated:*', queue: queue.queueArn }],
    };
    resource.node.addDependency(queue);
  }

  /** Lets an SNS topic or an EventBridge rule pass the bucket's events on. */
  allowVia(arn: string): void {
    this.queue.addToResourcePolicy(
      new PolicyStatement({
        principals: [new ServicePrincipal(`${arn.split(':')[2]}.amazonaws.com`)],
        actions: ['sqs:SendMessage'],
        resources: [this.queue.queueArn],
        conditions: { ArnEquals: { 'aws:SourceArn': arn } },
      }),
    );
  }
}

/** The uploads queue for another stack. It goes by name, so that the data stack's exports do not depend on it. */
export class UploadsQueueReference extends Construct implements ConsumedQueue {
  readonly queue: IQueue;
  readonly deadLetterQueue: IQueue;
  readonly backOff = Duration.seconds(0);

  constructor(scope: Construct, id: string, queueName: string) {
    super(scope, id);
    const named = (child: string, resource: string): IQueue =>
      Queue.fromQueueArn(this, child, Stack.of(this).formatArn({ service: 'sqs', resource }));
    this.queue = named('Queue', queueName);
    this.deadLetterQueue = named('DeadLetters', deadLetterName(queueName));
  }
}
