import { createHash } from 'node:crypto';
import type { Tenant } from '../../contract/identities.ts';

/** Where a deployment lives. */
export interface Home {
  readonly account: string;
  readonly region: string;
  /** It tells the deployments of one account and region apart. */
  readonly name: string;
}

/** What the owner of a role needs, to let the deployment assume it for one tenant. */
export interface Trust {
  readonly externalId: string;
  readonly trustPolicy: object;
}

export function partitionOf(region: string): string {
  return region.startsWith('cn-') ? 'aws-cn' : region.startsWith('us-gov-') ? 'aws-us-gov' : 'aws';
}

/**
 * It is no secret. It guards a role because no tenant can choose its own, and no two have the same. Without an `owner`
 * it is that of the file's destinations. Customers' policies hold it, so this formula must never change.
 */
export function externalIdOf({ account, region, name }: Home, owner?: Tenant): string {
  const parts = [account, region, name, ...(owner ? [owner.organisationId, owner.projectId] : [])];
  return `stagewire-${createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 40)}`;
}

/** It names the account, as the functions' roles get new names when the service stack is deployed anew. */
export function trustOf(home: Home, owner?: Tenant): Trust {
  const externalId = externalIdOf(home, owner);
  const statement = {
    Effect: 'Allow',
    Principal: { AWS: `arn:${partitionOf(home.region)}:iam::${home.account}:root` },
    Action: 'sts:AssumeRole',
    Condition: { StringEquals: { 'sts:ExternalId': externalId } },
  };
  return { externalId, trustPolicy: { Version: '2012-10-17', Statement: [statement] } };
}
