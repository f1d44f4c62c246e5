import type { Environment } from 'aws-cdk-lib';
import type { ICertificate } from 'aws-cdk-lib/aws-certificatemanager';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { IHostedZone } from 'aws-cdk-lib/aws-route53';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Config } from '../config/config.ts';
import { UsageError } from '../contract/errors.ts';
import { quote } from '../contract/text.ts';
import { suggest } from '../input/findings.ts';
import type { FunctionName } from './shipped-files.ts';
import { FUNCTION_NAMES } from './shipped-files.ts';

export interface StagewireProps {
  /** From `loadConfig`. */
  readonly config: Config;
  /** @default - the account and region of the `cdk` command */
  readonly env?: Environment;
  /**
   * Goes before the name of every stack, queue, secret and alarm, so that two deployments can share an account.
   * @default - none; the deployment is named `stagewire`
   */
  readonly namePrefix?: string;
  /**
   * Where the recordings are. If the bucket has an `encryptionKey`, its readers may decrypt with it.
   * @default - the configuration's `media.bucket`, else a new bucket
   */
  readonly mediaBucket?: IBucket;
  /**
   * Encrypts the table, buckets, queues and secrets. Its policy must let IAM policies grant its use, as the default does.
   * @default - keys that AWS manages
   */
  readonly encryptionKey?: IKey;
  /**
   * A REST API costs more, and can have a WAF.
   * @default 'http'
   */
  readonly apiType?: 'http' | 'rest';
  /** @default - API Gateway's own host name */
  readonly domain?: Domain;
  /** @default - the account's limits */
  readonly throttle?: Throttle;
  /** @default - the forwarder and the pump run outside any VPC */
  readonly forwarderNetwork?: ForwarderNetwork;
  /**
   * Invocations that only this function may use, and that it cannot exceed. Lambda keeps 100 of the account's unreserved.
   * @default - none, since a new account has too few to reserve any
   */
  readonly reservedConcurrency?: Readonly<Partial<Record<FunctionName, number>>>;
  /** @default - alarms notify nobody */
  readonly alarmTopic?: Pick<ITopic, 'topicArn'>;
  /** From where each alarm rings. */
  readonly alarmThresholds?: AlarmThresholds;
  /** @default RetentionDays.ONE_MONTH */
  readonly logRetention?: RetentionDays;
  /**
   * Data to run on in place of the data stack's own, which stays as it is. Keep this set from then on.
   * @default - the data stack's own
   */
  readonly restore?: Restore;
}

export const SECRET_ROLES = ['tokenKeys', 'secrets', 'destinationKeys'] as const;

/** Names of resources in the deployment's account and region. What is left out stays the data stack's own. */
export interface Restore {
  readonly tableName?: string;
  readonly documentsBucketName?: string;
  readonly secrets?: Readonly<Partial<Record<(typeof SECRET_ROLES)[number], string>>>;
}

/** Counts are for five minutes. */
export interface AlarmThresholds {
  /** Messages in one dead-letter queue. @default 1 */
  readonly deadLetters?: number;
  /** How long a message may wait, beyond the back-off that its binding plans. @default 15 */
  readonly lateMinutes?: number;
  /** @default 1 */
  readonly functionErrors?: number;
  /** In each of two periods in a row. @default 1 */
  readonly messageErrors?: number;
  /** @default 1 */
  readonly apiErrors?: number;
  /** Of the stages that no customer answers for. @default 10 */
  readonly failedStages?: number;
  /** Destinations that are down at the same time. @default 10 */
  readonly destinationsDown?: number;
}

export interface Domain {
  readonly name: string;
  /** In the deployment's region. */
  readonly certificate: ICertificate;
  /** @default - no record is made; point the name at the output `DomainTarget` */
  readonly hostedZone?: IHostedZone;
}

export interface Throttle {
  /** Requests a second. */
  readonly rateLimit: number;
  readonly burstLimit: number;
}

export interface ForwarderNetwork {
  readonly vpc: IVpc;
  /**
   * They need a way to SQS, DynamoDB, S3 and Secrets Manager: a NAT gateway, or endpoints.
   * @default - the private subnets
   */
  readonly vpcSubnets?: SubnetSelection;
  /** @default - a new group that allows all outbound traffic */
  readonly securityGroups?: ISecurityGroup[];
}

/** Refuses what would otherwise fail, or refuse every request, only once it is deployed. */
export function checkProps({
  namePrefix,
  apiType = 'http',
  throttle,
  domain,
  alarmThresholds = {},
  restore,
  reservedConcurrency = {},
}: StagewireProps): void {
  const refuse = (message: string): never => {
    throw new UsageError('invalid_option', message);
  };
  if (namePrefix !== undefined && !/^[a-z][a-z0-9-]{0,19}$/.test(namePrefix)) {
    refuse(`namePrefix is ${quote(namePrefix)}; use up to 20 lower-case letters, digits and -, starting with a letter`);
  }
  if (!['http', 'rest'].includes(apiType)) refuse(`apiType is ${quote(apiType)}; use "http" or "rest"`);
  if (throttle && !(throttle.rateLimit > 0 && Number.isInteger(throttle.burstLimit) && throttle.burstLimit > 0)) {
    refuse('throttle needs a rateLimit above 0, and a burstLimit that is a whole number above 0');
  }
  for (const [name, value] of Object.entries(alarmThresholds)) {
    if (!(value > 0 && Number.isFinite(value))) refuse(`alarmThresholds.${name} must be a number above 0`);
  }
  // A name that is ignored would start the service on empty data.
  const { secrets = {}, ...stores } = restore ?? {};
  for (const [key, value] of Object.entries({ restore: restore ?? {}, 'restore.secrets': secrets })) {
    if (typeof value !== 'object' || value === null) refuse(`${key} must be an object of names`);
  }
  const known = ['tableName', 'documentsBucketName', ...SECRET_ROLES.map((role) => `secrets.${role}`)];
  const given = [
    ...Object.entries(stores),
    ...Object.entries(secrets).map(([role, name]) => [`secrets.${role}`, name]),
  ];
  for (const [key = '', name] of given) {
    if (!known.includes(key)) refuse(`restore.${key} is not an option; use ${known.join(', ')}`);
    if (typeof name !== 'string' || !name || name.startsWith('arn:'))
      refuse(`restore.${key} must be a name, and not an ARN`);
  }
  for (const [name, count] of Object.entries(reservedConcurrency)) {
    if (!FUNCTION_NAMES.some((known) => known === name))
      refuse(`reservedConcurrency.${name} is no function; ${suggest(name, FUNCTION_NAMES)}`);
    if (!(Number.isInteger(count) && count > 0)) refuse(`reservedConcurrency.${name} must be a whole number above 0`);
  }
  if (domain && /[/:*]/.test(domain.name)) {
    refuse(`domain.name is ${quote(domain.name)}; use a bare host name, such as workflows.example.com`);
  }
}
