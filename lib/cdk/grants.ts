import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import { isForwarded, isSelfService } from '../config/bindings.ts';
import type { Config } from '../config/config.ts';
import { INDEXES, PREFIXES } from '../platform/layout.ts';
import type { DataStack } from './data-stack.ts';
import type { FifoQueue } from './fifo-queue.ts';
import { CONSUME_ACTIONS, type NodeFunction } from './node-function.ts';
import type { ServiceStack } from './service-stack.ts';

// Each function may make the calls that it does make, and no others.

type Grantee = Pick<NodeFunction, 'allow'>;

export function grantPlatform(service: ServiceStack, data: DataStack, config: Config): void {
  const { engine, forwarder, callback, api, sweeper } = service.functions;
  const { table, documentsBucket } = data;
  const onTable = (fn: NodeFunction, ...actions: string[]): void =>
    fn.allow(
      actions.map((action) => `dynamodb:${action}`),
      [table.tableArn],
    );
  const onIndexes = (fn: NodeFunction, ...indexes: { name: string }[]): void =>
    fn.allow(
      ['dynamodb:Query'],
      indexes.map(({ name }) => `${table.tableArn}/index/${name}`),
    );
  const onFolder = (fn: NodeFunction, folder: string, ...actions: string[]): void =>
    fn.allow(
      actions.map((action) => `s3:${action}`),
      [documentsBucket.arnForObjects(`${folder}*`)],
    );

  onTable(engine, 'BatchGetItem', 'GetItem', 'PutItem', 'UpdateItem', 'DeleteItem', 'Query');
  onFolder(engine, PREFIXES.runs, 'GetObject', 'PutObject', 'DeleteObject');
  onFolder(engine, PREFIXES.messages, 'GetObject', 'PutObject');
  onFolder(engine, PREFIXES.blocks, 'PutObject');
  engine.allow(['s3:ListBucket'], [documentsBucket.bucketArn]);
  engine.allowOnQueues(
    'Dispatch',
    ['sqs:SendMessage'],
    [...service.stageQueues.values()].map(({ queue }) => queue),
  );

  onTable(forwarder, 'BatchGetItem', 'GetItem', 'PutItem', 'UpdateItem', 'DeleteItem');
  onFolder(forwarder, PREFIXES.runs, 'GetObject', 'PutObject');
  forwarder.allow(['secretsmanager:GetSecretValue'], [data.secrets.arnPattern]);

  if (service.eventsQueue) engine.allow(['sqs:SendMessage'], [service.eventsQueue.queue.queueArn]);
  const bus = config.events?.bus;
  if (bus) {
    const named = { service: 'events', resource: 'event-bus', resourceName: bus };
    forwarder.allow(['events:PutEvents'], [bus.startsWith('arn:') ? bus : service.formatArn(named)]);
  }

  // It queries for the run of an organisation's token, which names no project.
  onTable(callback, 'BatchGetItem', 'GetItem', 'UpdateItem', 'Query');
  onFolder(callback, PREFIXES.runs, 'PutObject');

  onTable(api, 'BatchGetItem', 'GetItem', 'PutItem', 'UpdateItem', 'DeleteItem', 'Query');
  onIndexes(api, INDEXES.byOwner, INDEXES.byRecording);
  onFolder(api, PREFIXES.runs, 'GetObject', 'PutObject');
  onFolder(api, PREFIXES.blocks, 'GetObject');
  readMedia(api, data);
  api.allowOnQueues(
    'Test',
    ['sqs:SendMessage'],
    [...service.stageQueues].filter(([operation]) => isForwarded(config, operation)).map(([, { queue }]) => queue),
  );

  if (config.bindings.some(isSelfService)) {
    forwarder.allow(['secretsmanager:GetSecretValue'], [data.destinationKeys.arnPattern]);
  }
  // A destination outlives its binding, and its tenant may still change it.
  api.allow(['secretsmanager:GetSecretValue'], [data.destinationKeys.arnPattern]);

  onTable(sweeper, 'GetItem', 'PutItem');
  onIndexes(sweeper, INDEXES.due, INDEXES.byOwner);
  for (const fn of [api, sweeper]) fn.allow(['dynamodb:Scan'], [`${table.tableArn}/index/${INDEXES.byRecording.name}`]);

  for (const fn of [callback, api]) fn.allow(['secretsmanager:GetSecretValue'], [data.tokenKeys.arnPattern]);
  for (const fn of [engine, forwarder, callback, api, sweeper])
    fn.allow(['sqs:SendMessage'], [service.workflowsQueue.queue.queueArn]);
  // A presigned URL has its signer's permissions.
  if (config.bindings.some(({ includeSignedUrl }) => includeSignedUrl)) {
    for (const fn of [forwarder, callback]) readMedia(fn, data);
  }
  for (const fn of Object.values(service.functions)) useKey(fn, data);
}

/** An internal stage reads recordings and its own large dispatches, queues its own next attempt, and replies. */
export function grantStage(stage: Grantee, queue: FifoQueue, service: ServiceStack, data: DataStack): void {
  stage.allow(['s3:GetObject', 's3:PutObject'], [messagesOf(queue, data)]);
  stage.allow(['sqs:SendMessage'], [queue.queue.queueArn]);
  readMedia(stage, data);
  sendWorkflowMessages(stage, service, data);
}

export function grantOutsideStage(stage: IGrantable, queue: FifoQueue, service: ServiceStack, data: DataStack): void {
  const grantee = outsider(stage);
  grantee.allow([...CONSUME_ACTIONS, 'sqs:GetQueueUrl'], [queue.queue.queueArn]);
  grantee.allow(['sqs:SendMessage'], [queue.deadLetterQueue.queueArn]);
  grantStage(grantee, queue, service, data);
}

export function grantHandOffs(producer: IGrantable, service: ServiceStack, data: DataStack): void {
  sendWorkflowMessages(outsider(producer), service, data);
}

function outsider(grantee: IGrantable): Grantee {
  return { allow: (actions, resourceArns) => void Grant.addToPrincipal({ grantee, actions, resourceArns }) };
}

/** The folder of a queue's messages that are too large for SQS. */
function messagesOf({ queueName }: FifoQueue, { documentsBucket }: DataStack): string {
  return documentsBucket.arnForObjects(`${PREFIXES.messages}${queueName}/*`);
}

function sendWorkflowMessages(sender: Grantee, { workflowsQueue }: ServiceStack, data: DataStack): void {
  sender.allow(['sqs:SendMessage'], [workflowsQueue.queue.queueArn]);
  sender.allow(['s3:PutObject'], [messagesOf(workflowsQueue, data)]);
  useKey(sender, data);
}

function readMedia(reader: Grantee, { mediaBucket }: DataStack): void {
  reader.allow(['s3:GetObject'], [mediaBucket.arnForObjects('*')]);
  if (mediaBucket.encryptionKey) reader.allow(['kms:Decrypt'], [mediaBucket.encryptionKey.keyArn]);
}

/** Sending to an encrypted queue takes both actions, and every function sends. */
function useKey(user: Grantee, { encryptionKey }: DataStack): void {
  if (encryptionKey) user.allow(['kms:Decrypt', 'kms:GenerateDataKey'], [encryptionKey.keyArn]);
}
