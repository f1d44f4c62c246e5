import type { Capabilities, DestinationBase } from '../../core/destination.ts';
import { type Home, partitionOf } from '../../core/trust.ts';

export interface SqsDestination extends DestinationBase {
  readonly provider: 'sqs';
  readonly queueUrl: string;
  /** Only the file may leave it out. The functions then send with their own roles. */
  readonly roleArn?: string;
}

export const capabilities: Capabilities = { buffered: true, assumesRole: true };

export const QUEUE_URL =
  /^https:\/\/sqs\.([a-z]{2}(?:-[a-z]+){1,2}-\d)\.amazonaws\.com(?:\.cn)?\/(\d{12})\/([\w-]{1,80}|[\w-]{1,75}\.fifo)$/;
export const ROLE_ARN = /^arn:aws(?:-cn|-us-gov)?:iam::(\d{12}):role\/(?:[\w+=,.@-]{1,64}\/){0,8}[\w+=,.@-]{1,64}$/;

export function queueOf({ queueUrl }: SqsDestination): { region: string; account: string; arn: string } {
  const [, region = '', account = '', name = ''] = QUEUE_URL.exec(queueUrl) ?? [];
  return { region, account, arn: `arn:${partitionOf(region)}:sqs:${region}:${account}:${name}` };
}

/** Why a tenant may not have this destination: it would act as the deployment, or within the deployment's account. */
export function trespassOf(destination: SqsDestination, home: Home): { key: string; fault: string } | undefined {
  const { roleArn } = destination;
  const fault = "is in the deployment's own AWS account; use one in yours";
  if (!roleArn) return { key: 'roleArn', fault: 'is missing; name a role of yours that may send to the queue' };
  if (ROLE_ARN.exec(roleArn)?.[1] === home.account) return { key: 'roleArn', fault };
  return queueOf(destination).account === home.account ? { key: 'queueUrl', fault } : undefined;
}
