import { type Duration, Size } from 'aws-cdk-lib';
import { ManagedPolicy, PolicyDocument, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import {
  ApplicationLogLevel,
  Architecture,
  Code,
  EventSourceMapping,
  Function as LambdaFunction,
  LayerVersion,
  LoggingFormat,
  RecursiveLoop,
  Runtime,
  SystemLogLevel,
} from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import type { Service } from '../config/config.ts';
import { accept } from './accept.ts';
import { BUNDLE_HANDLER, type BundleOptions, withBundle } from './bundle.ts';
import type { ConsumedQueue } from './fifo-queue.ts';
import type { ForwarderNetwork } from './props.ts';

export interface NodeFunctionProps {
  readonly description: string;
  readonly bundle: BundleOptions;
  readonly timeout: Duration;
  readonly memoryMb: number;
  /** @default - arm64, with no layer and Lambda's own temporary folder */
  readonly host?: Pick<Service, 'architecture' | 'layers' | 'ephemeralStorageMb'>;
  readonly environment: Readonly<Record<string, string>>;
  readonly logGroup: ILogGroup;
  /** Keeps Lambda's own lines only for an invocation that failed. It takes a function whose lines are all JSON. */
  readonly logsSparingly?: boolean;
  readonly network?: ForwarderNetwork;
  readonly reservedConcurrency?: number;
}

export const CONSUME_ACTIONS = [
  'sqs:ReceiveMessage',
  'sqs:DeleteMessage',
  'sqs:ChangeMessageVisibility',
  'sqs:GetQueueAttributes',
];

/** What Lambda does with the role to attach a function to a VPC. */
const NETWORK_ACTIONS = [
  'ec2:CreateNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:DeleteNetworkInterface',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

/** Lambda must pass on all that the function writes: it takes a line of metrics for `INFO`, and audit lines always count. */
const SPARING_LOGS = {
  loggingFormat: LoggingFormat.JSON,
  systemLogLevelV2: SystemLogLevel.WARN,
  applicationLogLevelV2: ApplicationLogLevel.TRACE,
};

// A role's own policies hold 10,240 characters together, a managed policy 6,144, and a queue's ARN takes up to 135.
const INLINE_QUEUES = 20;
const QUEUES_PER_POLICY = 40;

/** A bundled function with a role of its own, which starts with no permission but to log. */
export class NodeFunction extends Construct {
  readonly function: LambdaFunction;
  private readonly role: Role;
  /** Part of the role, so it is in force before Lambda checks a queue or a subnet, and takes no resource of its own. */
  private readonly calls = new PolicyDocument();

  constructor(scope: Construct, id: string, props: NodeFunctionProps) {
    super(scope, id);
    this.allow(['logs:CreateLogStream', 'logs:PutLogEvents'], [props.logGroup.logGroupArn]);
    if (props.network) this.allow(NETWORK_ACTIONS, ['*']);
    this.role = new Role(this, 'Role', {
      assumedBy: new ServicePrincipal('lambda.amazonaws.com'),
      inlinePolicies: { Calls: this.calls },
    });
    // Not on the whole role, which would also cover the policies that an app adds to it.
    accept(this.role.node.findChild('Resource'), {
      IAM5:
        'No action has a wildcard. A resource has one only where its name is made later: objects in a bucket or ' +
        `folder, log streams${props.network ? ", Lambda's network interfaces" : ''} and the end of a secret's ARN.`,
    });
    const { architecture, layers, ephemeralStorageMb } = props.host ?? {};
    this.function = withBundle(
      props.bundle,
      (folder) =>
        new LambdaFunction(this, 'Function', {
          description: props.description,
          code: Code.fromAsset(folder),
          handler: BUNDLE_HANDLER,
          runtime: Runtime.NODEJS_24_X,
          architecture: architecture === 'x86_64' ? Architecture.X86_64 : Architecture.ARM_64,
          layers: layers?.map((arn, index) => LayerVersion.fromLayerVersionArn(this, `Layer${index}`, arn)),
          ephemeralStorageSize: ephemeralStorageMb === undefined ? undefined : Size.mebibytes(ephemeralStorageMb),
          memorySize: props.memoryMb,
          timeout: props.timeout,
          reservedConcurrentExecutions: props.reservedConcurrency,
          environment: { ...props.environment },
          logGroup: props.logGroup,
          ...(props.logsSparingly && SPARING_LOGS),
          role: this.role,
          // A long workflow passes through the same functions and queues more than the 16 times that Lambda allows.
          recursiveLoop: RecursiveLoop.ALLOW,
          ...props.network,
        }),
    );
    accept(this.function, { L1: 'The runtime is pinned to Node 24, a supported LTS release, on which the tests run.' });
  }

  allow(actions: string[], resources: string[]): void {
    if (resources.length > 0) this.calls.addStatements(new PolicyStatement({ actions, resources }));
  }

  allowExcept(actions: string[], notResources: string[]): void {
    this.calls.addStatements(new PolicyStatement({ actions, notResources }));
  }

  /** Queues that the role has no room for go into managed policies, named after `id`. */
  allowOnQueues(id: string, actions: string[], queues: readonly IQueue[]): void {
    const arns = queues.map(({ queueArn }) => queueArn);
    this.allow(actions, arns.slice(0, INLINE_QUEUES));
    for (let start = INLINE_QUEUES; start < arns.length; start += QUEUES_PER_POLICY) {
      const statements = [new PolicyStatement({ actions, resources: arns.slice(start, start + QUEUES_PER_POLICY) })];
      this.role.addManagedPolicy(new ManagedPolicy(this, `${id}From${start}`, { statements }));
    }
  }

  /** Feeds the function from its queues. It may also postpone a message, and dead-letter one with its reason. */
  consume(batchSize: number, sources: readonly { from: ConsumedQueue; maxConcurrency?: number }[]): void {
    const queues = sources.map(({ from }) => from.queue);
    const deadLetterQueues = sources.map(({ from }) => from.deadLetterQueue);
    this.allowOnQueues('Consume', CONSUME_ACTIONS, queues);
    this.allowOnQueues('DeadLetter', ['sqs:SendMessage'], deadLetterQueues);
    for (const { from, maxConcurrency } of sources) {
      new EventSourceMapping(from, 'Consumer', {
        target: this.function,
        eventSourceArn: from.queue.queueArn,
        batchSize,
        maxConcurrency,
        reportBatchItemFailures: true,
      });
    }
  }
}
