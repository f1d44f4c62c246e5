import type { AwsCall } from './aws-call.ts';
import type { Deployment, FunctionSpec } from './deployment.ts';
import { ACCOUNT, REGION } from './identity.ts';
import type { Resource } from './intrinsics.ts';
import { POLLER } from './runner.ts';

/** A call that AWS would refuse, because the function's role does not allow it. */
export interface Denial {
  readonly function: FunctionSpec;
  readonly action: string;
  readonly resource: string;
}

interface Statement {
  readonly Effect: string;
  readonly Action: string | string[];
  readonly Resource?: string | string[];
  readonly NotResource?: string | string[];
}

/** A queue of another account. The emulator's own URLs are plain HTTP. */
const QUEUE_URL = /^https:\/\/sqs\.([^.]+)\.[^/]+\/(\d+)\/(.+)$/;

/** Calls that IAM knows under another name. */
const ACTIONS: Record<string, string> = {
  SendMessageBatch: 'SendMessage',
  DeleteMessageBatch: 'DeleteMessage',
  ChangeMessageVisibilityBatch: 'ChangeMessageVisibility',
  HeadObject: 'GetObject',
  HeadBucket: 'ListBucket',
  ListObjectsV2: 'ListBucket',
};

/**
 * Checks calls against the roles in the templates. A presigned URL counts as its signer's call, and a poller's as its
 * function's, as on AWS. Callers that are no function, such as the command line, may do anything.
 */
export function createIamCheck({ functions, mappings, resources }: Deployment): (call: AwsCall) => Denial | undefined {
  const roles = new Map(functions.map((spec) => [spec.id, { spec, allows: policyOf(spec, resources) }]));
  return (call) => {
    const polled = call.caller === POLLER && mappings.find(({ queueUrl }) => queueUrl === call.input.QueueUrl);
    const role = roles.get(polled ? polled.functionId : call.caller);
    if (!role) return undefined;
    const action = `${call.service}:${ACTIONS[call.operation] ?? call.operation}`;
    const resource = resourcesOf(call).find((arn) => !role.allows(action, arn));
    return resource === undefined ? undefined : { function: role.spec, action, resource };
  };
}

export function describeDenial({ function: { name }, action, resource }: Denial): string {
  return `the role of ${name} does not allow ${action} on ${resource}`;
}

function resourcesOf({ service, input }: AwsCall): string[] {
  const arn = (name: string): string => `arn:aws:${service}:${REGION}:${ACCOUNT}:${name}`;
  switch (service) {
    case 'dynamodb': {
      const tables = input.RequestItems ? Object.keys(input.RequestItems) : [input.TableName];
      return tables.map((table) => arn(`table/${table}${input.IndexName ? `/index/${input.IndexName}` : ''}`));
    }
    case 'sqs': {
      const [, region, account, name] = QUEUE_URL.exec(input.QueueUrl) ?? [];
      if (name) return [`arn:aws:sqs:${region}:${account}:${name}`];
      return [arn(input.QueueUrl?.split('/').at(-1) ?? input.QueueName ?? '*')];
    }
    case 'sts':
      return [input.RoleArn];
    case 's3':
      return [`arn:aws:s3:::${input.Bucket}${input.Key ? `/${input.Key}` : ''}`];
    case 'events':
      return (input.Entries ?? [{ EventBusName: input.Name }]).map(({ EventBusName: bus }: { EventBusName: string }) =>
        bus.startsWith('arn:') ? bus : arn(`event-bus/${bus}`),
      );
    case 'secretsmanager':
      // Secrets Manager ends a secret's ARN with six random characters.
      return [arn(`secret:${input.SecretId}-a1B2c3`)];
  }
}

function policyOf(spec: FunctionSpec, resources: readonly Resource[]): (action: string, arn: string) => boolean {
  const role = resources.find(({ arn }) => arn === spec.roleArn);
  const attached = resources.filter(
    ({ ref, properties }) => properties.Roles?.includes(role?.ref) || role?.properties.ManagedPolicyArns?.includes(ref),
  );
  const policies = [...(role?.properties.Policies ?? []), ...attached.map(({ properties }) => properties)];
  const rules = policies
    .flatMap(({ PolicyDocument }): Statement[] => PolicyDocument.Statement)
    .map(({ Effect, Action, Resource, NotResource, ...rest }) => {
      const unknown = Object.keys(rest).find((key) => key !== 'Sid');
      if (unknown) throw new Error(`the local stack cannot evaluate the ${unknown} in the role of ${spec.name}`);
      const named = patternOf(NotResource ?? Resource ?? [], 's');
      const covers = (arn: string): boolean => named.test(arn) === (NotResource === undefined);
      return { allow: Effect === 'Allow', actions: patternOf(Action, 'i'), covers };
    });
  return (action, arn) => {
    const matching = rules.filter(({ actions, covers }) => actions.test(action) && covers(arn));
    return matching.length > 0 && matching.every(({ allow }) => allow);
  };
}

function patternOf(globs: string | string[], flags: string): RegExp {
  const sources = [globs]
    .flat()
    .map((glob) => glob.replace(/[^\w]/g, (character) => ({ '*': '.*', '?': '.' })[character] ?? `\\${character}`));
  return new RegExp(`^(?:${sources.join('|')})$`, flags);
}
