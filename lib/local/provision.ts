import { setTimeout as sleep } from 'node:timers/promises';
import { CreateTableCommand, DescribeTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { CreateBucketCommand, PutBucketNotificationConfigurationCommand, S3Client } from '@aws-sdk/client-s3';
import { CreateQueueCommand, ListQueuesCommand, SetQueueAttributesCommand, SQSClient } from '@aws-sdk/client-sqs';
import { isNamed } from '../contract/errors.ts';
import type { Deployment } from './deployment.ts';
import { localAws } from './identity.ts';
import type { Resource } from './intrinsics.ts';

/** Creates what the templates describe. What exists keeps its contents, also a queue that they no longer name. */
export async function provision({ resources, outputs }: Deployment, endpoint: string): Promise<void> {
  const aws = localAws(endpoint);
  const ofType = (type: string): Resource[] => resources.filter((resource) => resource.type === type);
  const [sqs, dynamodb, s3] = [
    new SQSClient(aws),
    new DynamoDBClient(aws),
    new S3Client({ ...aws, forcePathStyle: true }),
  ];
  try {
    await createQueues(sqs, ofType('AWS::SQS::Queue'));
    for (const table of ofType('AWS::DynamoDB::Table')) await createTable(dynamodb, table);
    // The media bucket may be an existing one, which the templates only name.
    for (const Bucket of new Set([...ofType('AWS::S3::Bucket').map(({ ref }) => ref), outputs.MediaBucket])) {
      await s3.send(new CreateBucketCommand({ Bucket })).catch((error) => {
        if (!isNamed(error, 'BucketAlreadyOwnedByYou', 'BucketAlreadyExists')) throw error;
      });
    }
    // For an existing bucket too, whose owner does this on AWS.
    const { MediaBucket: Bucket, UploadsQueueArn: QueueArn } = outputs;
    const QueueConfigurations = QueueArn ? [{ QueueArn, Events: ['s3:ObjectCreated:*' as const] }] : [];
    await s3.send(
      new PutBucketNotificationConfigurationCommand({ Bucket, NotificationConfiguration: { QueueConfigurations } }),
    );
  } finally {
    for (const client of [sqs, dynamodb, s3]) client.destroy();
  }
}

async function createQueues(sqs: SQSClient, queues: Resource[]): Promise<void> {
  const { QueueUrls = [] } = await sqs.send(new ListQueuesCommand({}));
  const existing = new Set(QueueUrls.map((url) => url.split('/').at(-1)));
  // A dead-letter queue must exist before a queue can name it.
  const ordered = queues.toSorted(
    (a, b) => Number('RedrivePolicy' in a.properties) - Number('RedrivePolicy' in b.properties),
  );
  for (const { ref, properties } of ordered) {
    // The emulator has no throughput modes, and refuses to change them.
    const { QueueName, FifoQueue, Tags: _t, DeduplicationScope: _d, FifoThroughputLimit: _l, ...settings } = properties;
    const Attributes = Object.fromEntries(
      Object.entries(settings).map(([name, value]) => [
        name,
        typeof value === 'object' ? JSON.stringify(value) : String(value),
      ]),
    );
    if (existing.has(QueueName)) await sqs.send(new SetQueueAttributesCommand({ QueueUrl: ref, Attributes }));
    else
      await sqs.send(
        new CreateQueueCommand({ QueueName, Attributes: { ...Attributes, ...(FifoQueue && { FifoQueue: 'true' }) } }),
      );
  }
}

async function createTable(dynamodb: DynamoDBClient, { ref: TableName, properties }: Resource): Promise<void> {
  const { AttributeDefinitions, KeySchema, GlobalSecondaryIndexes, BillingMode } = properties;
  await dynamodb
    .send(new CreateTableCommand({ TableName, AttributeDefinitions, KeySchema, GlobalSecondaryIndexes, BillingMode }))
    .catch((error) => {
      if (!isNamed(error, 'ResourceInUseException')) throw error;
    });
  while ((await dynamodb.send(new DescribeTableCommand({ TableName }))).Table?.TableStatus !== 'ACTIVE')
    await sleep(10);
}
