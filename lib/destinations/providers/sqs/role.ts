import { randomUUID } from 'node:crypto';
import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { MINUTE, SECOND } from '../../../contract/duration.ts';
import type { Settings } from '../../core/transport.ts';
import { externalIdOf } from '../../core/trust.ts';
import { DeliveryError } from '../../net/causes.ts';
import type { Deadline } from '../../net/deadline.ts';
import type { Wire } from './wire.ts';

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

/** Any tenant that learnt this role's name could use it. */
export class OpenRole extends Error {}

/** The shortest that STS gives. */
export const SESSION = 15 * MINUTE;

/** Assumes a role for the right to send to one queue, and makes sure that nothing but the owner's external id opens it. */
export async function assumeRole(
  { roleArn, queueArn }: { roleArn: string; queueArn: string },
  { home, owner }: Settings,
  wire: Wire,
  deadline: Deadline,
): Promise<Credentials> {
  const sts = new STSClient(wire.clientOptions);
  const Statement = [
    { Effect: 'Allow', Action: 'sqs:SendMessage', Resource: queueArn },
    { Effect: 'Allow', Action: ['kms:GenerateDataKey', 'kms:Decrypt'], Resource: '*' },
  ];
  const Policy = JSON.stringify({ Version: '2012-10-17', Statement });

  async function assume(ExternalId?: string): Promise<Credentials | undefined> {
    const input = { RoleArn: roleArn, RoleSessionName: 'stagewire', DurationSeconds: SESSION / SECOND };
    try {
      const command = new AssumeRoleCommand({ ...input, ExternalId, Policy });
      const { Credentials: given } = await sts.send(command, wire.within(deadline));
      const { AccessKeyId = '', SecretAccessKey = '', SessionToken } = given ?? {};
      return { accessKeyId: AccessKeyId, secretAccessKey: SecretAccessKey, sessionToken: SessionToken };
    } catch (error) {
      if ((error as Error).name === 'AccessDenied') return undefined;
      throw error;
    }
  }

  const externalId = externalIdOf(home, owner);
  const remedy = `its trust policy must let the account ${home.account} in with the external id ${externalId} only`;
  const credentials = await assume(externalId);
  if (!credentials) throw new DeliveryError(`the role cannot be assumed; it must exist, and ${remedy}`);
  if (await assume()) throw new OpenRole(`the role can be assumed without an external id; ${remedy}`);
  // It looks like any tenant's, so it also finds a policy with a wildcard.
  const another = externalIdOf({ ...home, name: randomUUID() });
  if (await assume(another)) throw new OpenRole(`the role can be assumed with any external id; ${remedy}`);
  return credentials;
}
