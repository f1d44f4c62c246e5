import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import type { Config } from '../config/config.ts';
import { UsageError } from '../contract/errors.ts';
import { fifoName } from '../contract/queue-names.ts';
import { quote } from '../contract/text.ts';
import { suggest } from '../input/findings.ts';
import { DataStack } from './data-stack.ts';
import { grantHandOffs, grantOutsideStage } from './grants.ts';
import { checkProps, type StagewireProps } from './props.ts';
import { ServiceStack } from './service-stack.ts';
import type { FunctionName } from './shipped-files.ts';
import { UploadsQueue } from './uploads.ts';

/** Set here and not in `cdk.json`, so that any app, and the local stack, gets the same templates. */
const FEATURE_FLAGS = {
  '@aws-cdk/aws-s3:serverAccessLogsUseBucketPolicy': true,
  // CloudFormation then refuses to delete the data stack from under the service stack.
  '@aws-cdk/core:defaultCrossStackReferences': 'strong',
};

/** One deployment: a retained data stack, and a service stack on top of it. */
export class Stagewire extends Construct {
  /** What the command line's `--stack` takes. */
  readonly deploymentName: string;
  readonly data: DataStack;
  readonly service: ServiceStack;
  readonly apiUrl: string;
  readonly table: ITable;
  readonly mediaBucket: IBucket;
  readonly workflowsQueue: IQueue;
  /** A stage of your own may reply here, where it does not wait behind hand-offs. */
  readonly runsQueue: IQueue;
  /** With `media.uploads`: the queue that a bucket of your own must notify. */
  readonly uploadsQueue?: IQueue;
  /** By operation. */
  readonly stageQueues: ReadonlyMap<string, IQueue>;
  readonly functions: Readonly<Record<FunctionName, LambdaFunction>>;
  /** By operation, for those that have a `handler`. */
  readonly stageFunctions: ReadonlyMap<string, LambdaFunction>;

  constructor(scope: Construct, id: string, props: StagewireProps) {
    super(scope, id);
    checkProps(props);
    for (const [flag, value] of Object.entries(FEATURE_FLAGS)) this.node.setContext(flag, value);
    const prefix = props.namePrefix ? `${props.namePrefix}-` : '';
    const name = `${prefix}stagewire`;
    const settings = { ...props, name, config: withQueuePrefix(props.config, prefix) };
    this.deploymentName = name;
    this.data = new DataStack(this, 'Data', settings);
    const uploads = this.data.node.children.find((child) => child instanceof UploadsQueue);
    for (const arn of props.config.uploads?.via ?? []) uploads?.allowVia(arn);
    this.service = new ServiceStack(this, 'Service', { ...settings, data: this.data });

    const { api, workflowsQueue, stageQueues, functions, stageFunctions } = this.service;
    this.apiUrl = api.url;
    this.table = this.data.table;
    this.mediaBucket = this.data.mediaBucket;
    this.workflowsQueue = workflowsQueue.queue;
    this.runsQueue = this.service.runsQueue.queue;
    this.uploadsQueue = this.service.uploadsQueue?.queue;
    this.stageQueues = new Map([...stageQueues].map(([operation, { queue }]) => [operation, queue]));
    this.stageFunctions = new Map([...stageFunctions].map(([operation, stage]) => [operation, stage.function]));
    this.functions = Object.fromEntries(
      Object.entries(functions).map(([role, platform]) => [role, platform.function]),
    ) as Record<FunctionName, LambdaFunction>;
  }

  /** Lets a producer send hand-offs, for any tenant, to the workflows queue. */
  grantHandOffs(producer: IGrantable): void {
    grantHandOffs(producer, this.service, this.data);
  }

  /** Lets code that runs elsewhere be an operation's stage: consume its queue, read recordings and reply. */
  grantStage(operation: string, stage: IGrantable): void {
    const queue = this.service.stageQueues.get(operation);
    if (!queue) {
      const advice = suggest(operation, [...this.stageQueues.keys()]);
      throw new UsageError('invalid_option', `the configuration has no operation ${quote(operation)}; ${advice}`);
    }
    grantOutsideStage(stage, queue, this.service, this.data);
  }
}

/** The functions find queues by the names in their configuration, so the prefix goes there. */
function withQueuePrefix(config: Config, prefix: string): Config {
  const prefixed = <T extends { queue: string }>(owner: T): T => ({ ...owner, queue: fifoName(prefix + owner.queue) });
  const { engine, operations, uploads, events } = config;
  return {
    ...config,
    engine: prefixed(engine),
    operations: operations.map(prefixed),
    uploads: uploads && { ...uploads, queue: prefix + uploads.queue },
    events: events && { ...prefixed(events), source: prefix + events.source },
  };
}
