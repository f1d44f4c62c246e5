import type { AwsCall } from './aws-call.ts';
import { ACCOUNT } from './identity.ts';

interface TrustPolicy {
  readonly Statement: readonly {
    readonly Principal: { readonly AWS: string };
    readonly Condition?: { readonly StringEquals: { readonly 'sts:ExternalId'?: string } };
  }[];
}

/** Stands in for STS and for customers' roles, which no emulator here has. It forgets them when it stops. */
export interface LocalRoles {
  /** Gives a role a trust policy. Any other role trusts the first external id that it is assumed with. */
  trust(roleArn: string, policy: TrustPolicy): void;
  /** The answer to `AssumeRole`, or nothing if that is denied. */
  assume(input: AwsCall['input']): string | undefined;
}

const SESSION_KEY = 'assumed-role';
const PRINCIPAL = { AWS: `arn:aws:iam::${ACCOUNT}:root` };

export function createLocalRoles(): LocalRoles {
  const policies = new Map<string, TrustPolicy>();
  return {
    trust: (roleArn, policy) => void policies.set(roleArn, policy),
    assume({ RoleArn, ExternalId }) {
      if (ExternalId && !policies.has(RoleArn)) {
        const Condition = { StringEquals: { 'sts:ExternalId': ExternalId } };
        policies.set(RoleArn, { Statement: [{ Principal: PRINCIPAL, Condition }] });
      }
      const isTrusted = policies
        .get(RoleArn)
        ?.Statement.some(
          ({ Principal, Condition }) =>
            Principal.AWS === PRINCIPAL.AWS && (!Condition || Condition.StringEquals['sts:ExternalId'] === ExternalId),
        );
      const keys = `<AccessKeyId>${SESSION_KEY}</AccessKeyId><SecretAccessKey>local</SecretAccessKey>`;
      const result = `<AssumeRoleResult><Credentials>${keys}</Credentials></AssumeRoleResult>`;
      return isTrusted ? `<AssumeRoleResponse>${result}</AssumeRoleResponse>` : undefined;
    },
  };
}

/** The emulator finds a queue by its name in any account. On AWS, no customer's role gets at the deployment's. */
export function isTrespass(call: AwsCall, ownQueues: readonly string[]): boolean {
  return call.caller === SESSION_KEY && ownQueues.includes(String(call.input.QueueUrl).replace(/.*\//, ''));
}
