import { CfnOutput, CfnResource, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import { Key } from 'aws-cdk-lib/aws-kms';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { isForwarded, isSelfService } from '../config/bindings.ts';
import type { EventSettings, Service } from '../config/config.ts';
import { InputError } from '../contract/errors.ts';
import { queueVariable } from '../contract/queue-names.ts';
import { LONGEST_WAIT } from '../delivery/policy.ts';
import { TURN } from '../delivery/pump/turn.ts';
import { MAX_TIMEOUT } from '../destinations/core/schema.ts';
import { longestBackOff } from '../destinations/retries.ts';
import { packageFile } from '../package-files.ts';
import { handlerSecretOutputs, type Outputs, queueLabel, stageQueueOutputs } from '../platform/outputs.ts';
import { STAGE_MARGIN_MS, VARIABLES } from '../platform/variables.ts';
import { createAlarms } from './alarms.ts';
import { type Api, createApi } from './api.ts';
import { ENGINE_TIMEOUT, SPARE_RECEIVES } from './consumers.ts';
import { createDashboard } from './dashboard.ts';
import type { DataStack, DataStackProps } from './data-stack.ts';
import { type ConsumedQueue, FifoQueue, type FifoQueueProps } from './fifo-queue.ts';
import { grantPlatform, grantStage, grantTools } from './grants.ts';
import { NodeFunction } from './node-function.ts';
import { dials, type FunctionName, shippedFiles } from './shipped-files.ts';
import { UploadsQueueReference } from './uploads.ts';
import type { Watched } from './watched.ts';

export interface ServiceStackProps extends DataStackProps {
  readonly data: DataStack;
}

/** An upgrade replaces the functions one by one, each before those that send it new kinds of work. */
export const UPDATE_ORDER: readonly FunctionName[] = ['pump', 'engine', 'sweeper', 'forwarder', 'callback', 'api'];

/** API Gateway gives up after 29 seconds. */
const API_TIMEOUT = Duration.seconds(28);
const SWEEPER_TIMEOUT = Duration.seconds(55);
/** All that a sink which hangs can take of the account's concurrency. Each invocation delivers up to ten events. */
const EVENTS_CONCURRENCY = 20;
/** A turn, the slowest request that it may start, and the time to record that. */
const PUMP_TIMEOUT = wholeSeconds(TURN + MAX_TIMEOUT).plus(Duration.seconds(30));
/** For each of the engine's queues, so that a flood on one leaves room for the others and for callbacks. */
const ENGINE_CONCURRENCY = 50;
/** The shares that are pumped at once. Past this they take turns. */
const PUMP_CONCURRENCY = 200;
/** CloudFormation's 500, less the one that the `cdk` command may add. */
const MAX_RESOURCES = 499;

/** The queues, functions, API and alarms. It can be destroyed and deployed again over the same data. */
export class ServiceStack extends Stack {
  readonly workflowsQueue: FifoQueue;
  /** The engine's work on open runs: wakes, and the handlers' replies. */
  readonly runsQueue: FifoQueue;
  readonly pumpsQueue: FifoQueue;
  readonly stageQueues: ReadonlyMap<string, FifoQueue>;
  /** With `media.uploads`. The queue itself is in the data stack, beside the bucket. */
  readonly uploadsQueue?: ConsumedQueue;
  /** With `events`. */
  readonly eventsQueue?: FifoQueue;
  readonly functions: Readonly<Record<FunctionName, NodeFunction>>;
  readonly stageFunctions: ReadonlyMap<string, NodeFunction>;
  readonly api: Api;
  readonly logGroup: LogGroup;
  readonly alarms: readonly Alarm[];
  private readonly props: ServiceStackProps;

  constructor(scope: Construct, id: string, props: ServiceStackProps) {
    const { name, env, config, data } = props;
    const description = "Stagewire's queues, functions, API and alarms";
    // Indentation would take more than a third of the megabyte that a template may have.
    super(scope, id, { env, stackName: `${name}-service`, description, suppressTemplateIndentation: true });
    this.props = props;
    this.logGroup = this.createLogGroup('Logs');

    const encryptionKey = props.encryptionKey && Key.fromKeyArn(this, 'Key', props.encryptionKey.keyArn);
    const createQueue = (
      queueId: string,
      queueName: string,
      consumerTimeout: Duration,
      backOff?: Duration,
    ): FifoQueue =>
      new FifoQueue(this, queueId, {
        queueName,
        consumerTimeout,
        backOff,
        maxReceiveCount: SPARE_RECEIVES,
        encryptionKey,
      });
    this.workflowsQueue = createQueue('Workflows', config.engine.queue, ENGINE_TIMEOUT);
    this.runsQueue = createQueue('Runs', `${name}-runs`, ENGINE_TIMEOUT);
    this.pumpsQueue = createQueue('Pumps', `${name}-pumps`, PUMP_TIMEOUT, wholeSeconds(LONGEST_WAIT));
    const stages = new Construct(this, 'Stages');
    this.stageQueues = new Map(
      config.operations.map((service) => [
        service.name,
        // By the queue's name: were it the operation's, a renamed operation would have to create a queue that exists.
        new FifoQueue(stages, service.queue, { ...this.stageQueueProps(service), encryptionKey }),
      ]),
    );

    const { uploads, events } = config;
    this.uploadsQueue = uploads && new UploadsQueueReference(this, 'Uploads', uploads.queue);
    this.eventsQueue = events && new FifoQueue(this, 'Events', { ...this.eventsQueueProps(events), encryptionKey });

    const tokenKeys = { [VARIABLES.tokenKeys]: data.tokenKeys.name };
    const callback = this.createFunction('callback', API_TIMEOUT, tokenKeys);
    const destinationKeys = { [VARIABLES.destinationKeys]: data.destinationKeys.name };
    const api = this.createFunction('api', API_TIMEOUT, { ...tokenKeys, ...destinationKeys });
    this.api = createApi(this, {
      ...props,
      functions: { callback: callback.function, api: api.function },
      accessLogs: this.createAccessLogs(),
    });
    api.function.addEnvironment(VARIABLES.apiUrl, this.api.url);
    const dialling = { [VARIABLES.secrets]: data.secrets.name, ...destinationKeys, [VARIABLES.apiUrl]: this.api.url };
    this.functions = {
      engine: this.createFunction('engine', ENGINE_TIMEOUT),
      forwarder: this.createFunction('forwarder', this.forwarderTimeout(), dialling),
      pump: this.createFunction('pump', PUMP_TIMEOUT, dialling),
      callback,
      api,
      sweeper: this.createFunction('sweeper', SWEEPER_TIMEOUT),
    };
    this.orderUpdates();
    grantPlatform(this, data, config);
    this.stageFunctions = this.serveQueues();
    new Rule(this, 'SweepSchedule', {
      schedule: Schedule.rate(Duration.minutes(1)),
      targets: [new LambdaFunction(this.functions.sweeper.function, { retryAttempts: 0 })],
    });

    const watched = this.watched();
    this.alarms = createAlarms(this, watched, props);
    createDashboard(this, watched, this.alarms);
    this.addOutputs();
    this.checkSize();
  }

  private createLogGroup(id: string, logGroupName?: string): LogGroup {
    const retention = this.props.logRetention ?? RetentionDays.ONE_MONTH;
    return new LogGroup(this, id, { logGroupName, retention, removalPolicy: RemovalPolicy.DESTROY });
  }

  private createAccessLogs(): LogGroup {
    // Version 0.1.0 logged here. A new name would replace the group, and delete those lines before their time.
    this.createLogGroup('AccessLogs');
    // Each group outside `/aws/vendedlogs/` takes room in one small policy of the region, until deploys fail.
    return this.createLogGroup('ApiLogs', `/aws/vendedlogs/${this.props.name}/api`);
  }

  private orderUpdates(): void {
    const resources = UPDATE_ORDER.map((name) => this.functions[name].function.node.findChild('Resource'));
    for (const [index, resource] of resources.entries()) resource.node.addDependency(...resources.slice(0, index));
  }

  private forwarderTimeout(): Duration {
    const { bindings, destinations } = this.props.config;
    // A tenant may give its destination any timeout, with no deployment.
    const stored = bindings.some(isSelfService) ? MAX_TIMEOUT : 0;
    const slowest = Math.max(stored, ...destinations.map(({ timeoutMs }) => timeoutMs));
    // While it waits for the slowest, it goes on taking messages that need the usual time.
    return wholeSeconds(slowest).plus(Duration.seconds(60));
  }

  private stageQueueProps({ name, queue, handlerTimeoutMs }: Service): FifoQueueProps {
    return {
      queueName: queue,
      consumerTimeout: isForwarded(this.props.config, name) ? this.forwarderTimeout() : stageTimeout(handlerTimeoutMs),
      maxReceiveCount: SPARE_RECEIVES,
    };
  }

  private eventsQueueProps(events: EventSettings): FifoQueueProps {
    return {
      queueName: events.queue,
      consumerTimeout: this.forwarderTimeout(),
      maxReceiveCount: SPARE_RECEIVES + events.maxRetries,
      backOff: wholeSeconds(longestBackOff(events)),
    };
  }

  private sharedEnvironment(logLevel = 'INFO'): Record<string, string> {
    return {
      [VARIABLES.workflowsQueue]: this.workflowsQueue.queue.queueUrl,
      [VARIABLES.runsQueue]: this.runsQueue.queueName,
      [VARIABLES.pumpsQueue]: this.pumpsQueue.queueName,
      [VARIABLES.documentsBucket]: this.props.data.documentsBucket.bucketName,
      POWERTOOLS_SERVICE_NAME: this.props.name,
      LOG_LEVEL: logLevel,
    };
  }

  private createFunction(
    name: FunctionName,
    timeout: Duration,
    environment: Record<string, string> = {},
  ): NodeFunction {
    const { config, data, forwarderNetwork, reservedConcurrency } = this.props;
    const forwarded = config.operations.find((service) => service.logLevel && isForwarded(config, service.name));
    return new NodeFunction(this, `${name.charAt(0).toUpperCase()}${name.slice(1)}Function`, {
      description: `Stagewire ${name}`,
      bundle: {
        entry: packageFile(`lambdas/${name}`),
        files: shippedFiles(name, config),
      },
      timeout,
      memoryMb: 512,
      logGroup: this.logGroup,
      logsSparingly: true,
      network: dials(name) ? forwarderNetwork : undefined,
      reservedConcurrency: reservedConcurrency?.[name],
      environment: {
        ...this.sharedEnvironment(dials(name) ? forwarded?.logLevel : config.engine.logLevel),
        [VARIABLES.table]: data.table.tableName,
        [VARIABLES.mediaBucket]: data.mediaBucket.bucketName,
        ...environment,
      },
    });
  }

  /** Connects each queue to the engine, the forwarder or a function of its own, and returns those functions. */
  private serveQueues(): Map<string, NodeFunction> {
    const { config } = this.props;
    const sources = config.operations.flatMap((service) => {
      const from = this.stageQueues.get(service.name);
      const { enabled, maxConcurrency } = service;
      return from && enabled ? [{ service, from, maxConcurrency }] : [];
    });
    const forwarded = sources.filter(({ service }) => isForwarded(config, service.name));
    const { maxConcurrency = ENGINE_CONCURRENCY } = config.engine;
    const incoming = [this.workflowsQueue, this.runsQueue, this.uploadsQueue].flatMap((from) =>
      from ? { from, maxConcurrency } : [],
    );
    const events = this.eventsQueue ? [{ from: this.eventsQueue, maxConcurrency: EVENTS_CONCURRENCY }] : [];
    this.functions.engine.consume(10, incoming);
    this.functions.forwarder.consume(10, [...forwarded, ...events]);
    // One share to an invocation, so that a crash takes no other with it.
    this.functions.pump.consume(1, [{ from: this.pumpsQueue, maxConcurrency: PUMP_CONCURRENCY }]);

    const stages = new Map<string, NodeFunction>();
    for (const { service, from, maxConcurrency } of sources) {
      if (!service.handler) continue;
      const stage = this.createStageFunction(service, service.handler, from);
      // One run at a time, so that each has the function's whole memory and time.
      stage.consume(1, [{ from, maxConcurrency }]);
      grantStage(stage, from, this, this.props.data);
      grantTools(stage, service, this.props.data);
      stages.set(service.name, stage);
    }
    return stages;
  }

  private createStageFunction(service: Service, handler: string, queue: FifoQueue): NodeFunction {
    const { name, files, architecture, secrets } = service;
    return new NodeFunction(queue, 'Handler', {
      description: `Stagewire stage ${name}`,
      bundle: { handler, files, architecture },
      host: service,
      timeout: stageTimeout(service.handlerTimeoutMs),
      memoryMb: service.memoryMb,
      logGroup: this.logGroup,
      environment: {
        ...service.env,
        ...this.sharedEnvironment(service.logLevel),
        ...(secrets.length > 0 && {
          [VARIABLES.secrets]: this.props.data.secrets.name,
          [VARIABLES.handlerSecrets]: secrets.join(','),
        }),
        // Lambda refuses a variable whose name starts with a digit.
        ...(/^[A-Za-z]/.test(name) && { [queueVariable(name)]: queue.queue.queueUrl }),
      },
    });
  }

  private watched(): Watched {
    const stages = [...this.stageFunctions].map(([operation, stage]) => [`stage ${operation}`, stage] as const);
    const queues = new Map<string, ConsumedQueue>([['workflows', this.workflowsQueue], ...this.stageQueues]);
    const operations = [...this.stageQueues.keys()];
    queues.set(queueLabel('runs', operations), this.runsQueue).set(queueLabel('pumps', operations), this.pumpsQueue);
    if (this.uploadsQueue) queues.set(queueLabel('uploads', operations), this.uploadsQueue);
    if (this.eventsQueue) queues.set(queueLabel('events', operations), this.eventsQueue);
    return {
      name: this.props.name,
      api: this.api,
      queues,
      functions: new Map([...Object.entries(this.functions), ...stages].map(([label, each]) => [label, each.function])),
    };
  }

  private addOutputs(): void {
    const { config, data } = this.props;
    const outputs: Omit<Outputs, 'StageQueues'> = {
      ApiUrl: this.api.url,
      TableName: data.table.tableName,
      DocumentsBucket: data.documentsBucket.bucketName,
      MediaBucket: data.mediaBucket.bucketName,
      WorkflowsQueueUrl: this.workflowsQueue.queue.queueUrl,
      RunsQueue: this.runsQueue.queueName,
      PumpsQueue: this.pumpsQueue.queueName,
      TokenKeysSecret: data.tokenKeys.name,
      SecretsSecret: data.secrets.name,
      DestinationKeysSecret: data.destinationKeys.name,
      LogGroup: this.logGroup.logGroupName,
      ...stageQueueOutputs(config.operations),
      ...handlerSecretOutputs(config.operations, this.props.encryptionKey?.keyArn),
      ...(this.uploadsQueue && { UploadsQueueArn: this.uploadsQueue.queue.queueArn }),
      ...(config.events && { EventsQueue: config.events.queue, EventTypes: config.events.types.join(',') }),
    };
    for (const [name, value = ''] of Object.entries(outputs)) new CfnOutput(this, name, { value });
  }

  private checkSize(): void {
    const resources = this.node.findAll().filter(CfnResource.isCfnResource).length;
    if (resources <= MAX_RESOURCES) return;
    throw new InputError(
      'too_large',
      `${this.stageQueues.size} operations need ${resources} resources, and a CloudFormation stack holds 500; ` +
        'let bindings share an operation, or move workflows to a second deployment with its own namePrefix',
    );
  }
}

function wholeSeconds(milliseconds: number): Duration {
  return Duration.seconds(Math.ceil(milliseconds / 1000));
}

function stageTimeout(handlerTimeoutMs: number): Duration {
  return wholeSeconds(handlerTimeoutMs + STAGE_MARGIN_MS);
}
