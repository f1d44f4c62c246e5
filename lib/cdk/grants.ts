import { Aws, type Stack } from 'aws-cdk-lib';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import { isSelfService, sendsArtifacts } from '../config/bindings.ts';
import type { Config } from '../config/config.ts';
import { providerOf } from '../destinations/providers/index.ts';
import { artifactStep } from '../media/artifacts.ts';
import { handlerSecretId, INDEXES, PREFIXES } from '../platform/layout.ts';
import { type DataStack, secretNamed } from './data-stack.ts';
import type { FifoQueue } from './fifo-queue.ts';
import { CONSUME_ACTIONS, type NodeFunction } from './node-function.ts';
import type { FunctionName } from './shipped-files.ts';

// Each function may make the calls that it does make, and no others.

type Grantee = Pick<NodeFunction, 'allow'>;

/** The parts of the service stack that grants name. */
interface Service extends Stack {
  readonly functions: Readonly<Record<FunctionName, NodeFunction>>;
  readonly workflowsQueue: FifoQueue;
  readonly runsQueue: FifoQueue;
  readonly pumpsQueue: FifoQueue;
  readonly stageQueues: ReadonlyMap<string, FifoQueue>;
  readonly eventsQueue?: FifoQueue;
}

export function grantPlatform(service: Service, data: DataStack, config: Config): void {
  const { engine, forwarder, pump, callback, api, sweeper } = service.functions;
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
  onIndexes(engine, INDEXES.byRecording);
  onFolder(engine, PREFIXES.runs, 'GetObject', 'PutObject', 'DeleteObject');
  onFolder(engine, PREFIXES.messages, 'GetObject', 'PutObject');
  onFolder(engine, PREFIXES.blocks, 'PutObject');
  engine.allow(['s3:ListBucket'], [documentsBucket.bucketArn]);
  engine.allowOnQueues(
    'Dispatch',
    ['sqs:SendMessage'],
    [...service.stageQueues.values()].map(({ queue }) => queue),
  );

  onTable(pump, 'Query');
  for (const fn of [forwarder, pump]) {
    onTable(fn, 'BatchGetItem', 'GetItem', 'PutItem', 'UpdateItem', 'DeleteItem');
    onFolder(fn, PREFIXES.runs, 'GetObject', 'PutObject');
    fn.allow(['secretsmanager:GetSecretValue'], [data.secrets.arnPattern]);
    if (config.bindings.some(isSelfService)) {
      fn.allow(['secretsmanager:GetSecretValue'], [data.destinationKeys.arnPattern]);
      // Tenants name their roles with no deployment. None of this account is theirs.
      fn.allowExcept(['sts:AssumeRole'], [`arn:${Aws.PARTITION}:iam::${Aws.ACCOUNT_ID}:role/*`]);
    }
    const permissions = config.destinations.flatMap((each) => providerOf(each).permission?.(each) ?? []);
    for (const [action, all] of Map.groupBy(permissions, ({ action }) => action))
      fn.allow([action], [...new Set(all.map(({ resource }) => resource))]);
  }

  for (const fn of [engine, pump, sweeper])
    fn.allow(['sqs:SendMessage'], service.eventsQueue ? [service.eventsQueue.queue.queueArn] : []);
  const bus = config.events?.bus;
  if (bus) {
    const named = { service: 'events', resource: 'event-bus', resourceName: bus };
    forwarder.allow(
      ['events:PutEvents', 'events:DescribeEventBus'],
      [bus.startsWith('arn:') ? bus : service.formatArn(named)],
    );
  }

  // It queries for the run of an organisation's token, which names no project.
  onTable(callback, 'BatchGetItem', 'GetItem', 'UpdateItem', 'Query');
  onFolder(callback, PREFIXES.runs, 'PutObject');

  onTable(api, 'BatchGetItem', 'GetItem', 'PutItem', 'UpdateItem', 'DeleteItem', 'Query');
  onIndexes(api, INDEXES.byOwner, INDEXES.byRecording);
  onFolder(api, PREFIXES.runs, 'GetObject', 'PutObject');
  readMedia(api, data);

  // A destination outlives its binding, and its tenant may still change it.
  api.allow(['secretsmanager:GetSecretValue'], [data.destinationKeys.arnPattern]);

  onTable(sweeper, 'BatchGetItem', 'GetItem', 'PutItem', 'UpdateItem', 'DeleteItem', 'Query');
  onIndexes(sweeper, INDEXES.due, INDEXES.byOwner, INDEXES.byRecording);
  // The API begins an erasure. The sweeper finishes it, and deletes expired blocks.
  for (const fn of [api, sweeper]) {
    onFolder(fn, PREFIXES.runs, 'DeleteObject');
    onFolder(fn, PREFIXES.blocks, 'GetObject', 'PutObject', 'DeleteObject');
    fn.allow(['s3:ListBucket'], [documentsBucket.bucketArn]);
  }
  sweeper.allow(['dynamodb:Scan'], [`${table.tableArn}/index/${INDEXES.byRecording.name}`]);

  for (const fn of [callback, api]) fn.allow(['secretsmanager:GetSecretValue'], [data.tokenKeys.arnPattern]);
  for (const fn of Object.values(service.functions)) fn.allow(['sqs:SendMessage'], [service.runsQueue.queue.queueArn]);
  // A deploy updates roles before code. Until its code is replaced, a function of 0.2.0 sends its wakes there.
  for (const fn of [engine, forwarder, callback, api, sweeper])
    fn.allow(['sqs:SendMessage'], [service.workflowsQueue.queue.queueArn]);
  for (const fn of [engine, forwarder, pump, api, sweeper])
    fn.allow(['sqs:SendMessage'], [service.pumpsQueue.queue.queueArn]);
  // A presigned URL has its signer's permissions.
  if (config.bindings.some(({ includeSignedUrl }) => includeSignedUrl)) {
    for (const fn of [forwarder, pump, callback]) readMedia(fn, data);
  }
  if (config.bindings.some(sendsArtifacts)) {
    for (const fn of [forwarder, pump]) fn.allow(['s3:GetObject'], [artifactsOf('*', data)]);
  }
  for (const fn of Object.values(service.functions)) useKey(fn, data);
}

/** An internal stage reads recordings and its own large dispatches, queues its own next attempt, and replies. */
export function grantStage(stage: Grantee, queue: FifoQueue, service: Service, data: DataStack): void {
  stage.allow(['s3:GetObject', 's3:PutObject'], [messagesOf(queue, data)]);
  stage.allow(['sqs:SendMessage'], [queue.queue.queueArn]);
  readMedia(stage, data);
  for (const to of [service.runsQueue, service.workflowsQueue]) sendTo(to, stage, data);
}

/** A handler reads any stage's artifacts, writes only its own, and reads only the secrets that its service names. */
export function grantTools(handler: Grantee, { name, secrets }: Config['operations'][number], data: DataStack): void {
  handler.allow(['s3:GetObject'], [artifactsOf('*', data)]);
  handler.allow(['s3:PutObject'], [artifactsOf(name, data)]);
  handler.allow(
    ['secretsmanager:GetSecretValue'],
    secrets.map((secret) => secretNamed(handlerSecretId(data.secrets.name, secret)).arnPattern),
  );
}

function artifactsOf(operation: string, { documentsBucket }: DataStack): string {
  return documentsBucket.arnForObjects(`${PREFIXES.blocks}*/${artifactStep(operation)}/*`);
}

export function grantOutsideStage(stage: IGrantable, queue: FifoQueue, service: Service, data: DataStack): void {
  const grantee = outsider(stage);
  grantee.allow([...CONSUME_ACTIONS, 'sqs:GetQueueUrl'], [queue.queue.queueArn]);
  grantee.allow(['sqs:SendMessage'], [queue.deadLetterQueue.queueArn]);
  grantStage(grantee, queue, service, data);
}

export function grantHandOffs(producer: IGrantable, service: Service, data: DataStack): void {
  sendTo(service.workflowsQueue, outsider(producer), data);
}

function outsider(grantee: IGrantable): Grantee {
  return { allow: (actions, resourceArns) => void Grant.addToPrincipal({ grantee, actions, resourceArns }) };
}

/** The folder of a queue's messages that are too large for SQS. */
function messagesOf({ queueName }: FifoQueue, { documentsBucket }: DataStack): string {
  return documentsBucket.arnForObjects(`${PREFIXES.messages}${queueName}/*`);
}

function sendTo(to: FifoQueue, sender: Grantee, data: DataStack): void {
  sender.allow(['sqs:SendMessage'], [to.queue.queueArn]);
  sender.allow(['s3:PutObject'], [messagesOf(to, data)]);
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
