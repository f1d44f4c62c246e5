import { join } from 'node:path';
import type { Outputs } from '../platform/outputs.ts';
import { type Addresses, type Resource, resolveTemplates } from './intrinsics.ts';
import type { Assembly } from './synth.ts';

export interface FunctionSpec {
  /** The logical id, which is also the function's access key id. */
  readonly id: string;
  /** `engine`, `forwarder`, `callback`, `api`, `sweeper`, or `stage <operation>`. */
  readonly name: string;
  readonly arn: string;
  readonly roleArn: string;
  readonly directory: string;
  readonly handler: string;
  readonly timeoutMs: number;
  readonly memoryMb: number;
  readonly reservedConcurrency?: number;
  readonly systemLogLevel?: string;
  readonly environment: Readonly<Record<string, string>>;
}

export interface MappingSpec {
  readonly functionId: string;
  readonly queueUrl: string;
  readonly queueArn: string;
  readonly visibilityMs: number;
  readonly batchSize: number;
  readonly maxConcurrency?: number;
  readonly reportsItemFailures: boolean;
}

export interface RouteSpec {
  readonly method: string;
  readonly path: string;
  readonly functionId: string;
}

/** What the templates describe, in the terms of the local runner. */
export interface Deployment {
  readonly resources: readonly Resource[];
  readonly functions: readonly FunctionSpec[];
  readonly mappings: readonly MappingSpec[];
  readonly routes: readonly RouteSpec[];
  readonly schedules: readonly { readonly functionId: string; readonly minutes: number }[];
  readonly outputs: Outputs;
}

const EMULATED =
  /^AWS::(SQS::Queue|DynamoDB::Table|S3::Bucket|SecretsManager::Secret|Lambda::(Function|EventSourceMapping)|ApiGatewayV2::(Api|Route|Integration)|Events::Rule)$/;
/** These change nothing about what a function receives or can reach. */
const PASSIVE =
  /^AWS::((IAM|Logs|CloudWatch|SNS|KMS|CDK)::\w+|SQS::QueuePolicy|S3::BucketPolicy|Lambda::(Permission|EventInvokeConfig)|ApiGatewayV2::Stage)$/;

export function readDeployment({ directory, templates }: Assembly, addresses: Addresses): Deployment {
  const { resources, outputs } = resolveTemplates(templates, addresses);
  const unknown = resources.find(({ type }) => !EMULATED.test(type) && !PASSIVE.test(type));
  if (unknown) throw new Error(`the local stack cannot run ${unknown.id}, which is an ${unknown.type}`);

  const ofType = (type: string): Resource[] => resources.filter((resource) => resource.type === `AWS::${type}`);
  const find = (reference: string): Resource => {
    const found = resources.find(({ ref, arn }) => ref === reference || arn === reference);
    if (!found) throw new Error(`the templates refer to ${reference}, which they do not define`);
    return found;
  };

  return {
    resources,
    outputs: outputs as Outputs,
    functions: ofType('Lambda::Function').map(({ id, arn, properties }) => ({
      id,
      name: String(properties.Description ?? id).replace(/^Stagewire /, ''),
      arn,
      roleArn: properties.Role,
      directory: join(directory, `asset.${properties.Code.S3Key.replace(/\.zip$/, '')}`),
      handler: properties.Handler,
      timeoutMs: properties.Timeout * 1000,
      memoryMb: properties.MemorySize,
      reservedConcurrency: properties.ReservedConcurrentExecutions,
      systemLogLevel: properties.LoggingConfig?.SystemLogLevel,
      environment: { ...loggingVariables(properties.LoggingConfig), ...properties.Environment?.Variables },
    })),
    mappings: ofType('Lambda::EventSourceMapping').map(({ properties }) => ({
      functionId: find(properties.FunctionName).id,
      queueUrl: find(properties.EventSourceArn).ref,
      queueArn: properties.EventSourceArn,
      visibilityMs: (find(properties.EventSourceArn).properties.VisibilityTimeout ?? 30) * 1000,
      batchSize: properties.BatchSize ?? 10,
      maxConcurrency: properties.ScalingConfig?.MaximumConcurrency,
      reportsItemFailures: properties.FunctionResponseTypes?.includes('ReportBatchItemFailures') ?? false,
    })),
    routes: ofType('ApiGatewayV2::Route').map(({ id, properties }) => {
      const [method, path] = properties.RouteKey.split(' ');
      const { IntegrationUri, PayloadFormatVersion } = find(properties.Target.replace('integrations/', '')).properties;
      if (!path || PayloadFormatVersion !== '1.0') throw new Error(`the local stack cannot serve the route ${id}`);
      return { method, path, functionId: find(IntegrationUri).id };
    }),
    schedules: ofType('Events::Rule').flatMap(({ id, properties }) => {
      const minutes = Number(/^rate\((\d+) minutes?\)$/.exec(properties.ScheduleExpression)?.[1]);
      if (!minutes) throw new Error(`the local stack cannot follow the rule ${id}`);
      return properties.Targets.map(({ Arn }: { Arn: string }) => ({ functionId: find(Arn).id, minutes }));
    }),
  };
}

/** What Lambda tells a function about its logging. */
function loggingVariables({
  LogFormat,
  ApplicationLogLevel = 'INFO',
}: Record<string, string> = {}): Record<string, string> {
  return LogFormat === 'JSON' ? { AWS_LAMBDA_LOG_FORMAT: LogFormat, AWS_LAMBDA_LOG_LEVEL: ApplicationLogLevel } : {};
}
