import { Aws, Duration, Fn, RemovalPolicy, Stack } from 'aws-cdk-lib';
import {
  AttributeType,
  BillingMode,
  type ITable,
  ProjectionType,
  Table,
  TableEncryption,
} from 'aws-cdk-lib/aws-dynamodb';
import { type IKey, Key } from 'aws-cdk-lib/aws-kms';
import { BlockPublicAccess, Bucket, BucketEncryption, type BucketProps, type IBucket } from 'aws-cdk-lib/aws-s3';
import { CfnSecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { DESTINATION_KEY_ID, INDEXES, LISTED_ATTRIBUTES, PREFIXES, TTL_ATTRIBUTE } from '../platform/layout.ts';
import { accept } from './accept.ts';
import { ENGINE_TIMEOUT, SPARE_RECEIVES } from './consumers.ts';
import { SECRET_ROLES, type StagewireProps } from './props.ts';
import { UploadsQueue } from './uploads.ts';

export interface DataStackProps extends StagewireProps {
  /** The deployment's name. */
  readonly name: string;
}

/** A secret as another stack refers to it. */
export interface NamedSecret {
  readonly name: string;
  /** For a policy: Secrets Manager ends an ARN with six random characters. */
  readonly arnPattern: string;
}

/** A message may wait 14 days in its queue and 14 more among the dead letters. */
const MESSAGE_OBJECT_LIFE = Duration.days(30);
/** As far back as point-in-time recovery takes the table, which may then point to a deleted object. */
const DELETED_OBJECT_LIFE = Duration.days(35);
const ACCESS_LOG_LIFE = Duration.days(90);

/** What outlives a deployment: runs, tokens, blocks, recordings and secrets. */
export class DataStack extends Stack {
  readonly table: ITable;
  readonly documentsBucket: IBucket;
  readonly mediaBucket: IBucket;
  readonly encryptionKey?: IKey;
  /** The keys that sign tokens. The first `token create` makes the first. */
  readonly tokenKeys: NamedSecret;
  /** The values that the configuration's `…FromEnv` keys name. */
  readonly secrets: NamedSecret;
  /** Encrypts the destinations that tenants store. */
  readonly destinationKeys: NamedSecret;

  constructor(scope: Construct, id: string, props: DataStackProps) {
    const { name, env, config, mediaBucket, encryptionKey, restore = {} } = props;
    super(scope, id, { env, stackName: `${name}-data`, description: "Stagewire's table, buckets and secrets" });
    // By its ARN, so that nothing here changes the key's own policy, and with it another stack.
    this.encryptionKey = encryptionKey && Key.fromKeyArn(this, 'Key', encryptionKey.keyArn);
    this.table = this.createTable();

    // S3 delivers access logs only to a bucket under its own key.
    const accessLogs = this.createBucket('AccessLogs', { lifecycleRules: [{ expiration: ACCESS_LOG_LIFE }] });
    const holdingData = (folder: string): BucketProps => ({
      serverAccessLogsBucket: accessLogs,
      serverAccessLogsPrefix: folder,
      ...(encryptionKey && {
        encryption: BucketEncryption.KMS,
        encryptionKey: this.encryptionKey,
        bucketKeyEnabled: true,
      }),
    });
    this.documentsBucket = this.createBucket('Documents', {
      ...holdingData('documents/'),
      versioned: true,
      lifecycleRules: [
        { prefix: PREFIXES.messages, expiration: MESSAGE_OBJECT_LIFE, noncurrentVersionExpiration: Duration.days(1) },
        { noncurrentVersionExpiration: DELETED_OBJECT_LIFE, expiredObjectDeleteMarker: true },
      ],
    });
    this.mediaBucket =
      mediaBucket ??
      (config.mediaBucket
        ? Bucket.fromBucketName(this, 'ExistingMedia', config.mediaBucket)
        : this.createBucket('Media', holdingData('media/')));

    if (config.uploads) {
      new UploadsQueue(this, 'Uploads', {
        queueName: config.uploads.queue,
        consumerTimeout: ENGINE_TIMEOUT,
        maxReceiveCount: SPARE_RECEIVES,
        bucket: this.mediaBucket,
        ownsBucket: !mediaBucket && !config.mediaBucket,
      });
    }

    this.exportForGood();

    this.tokenKeys = this.createSecret('TokenKeys', `${name}/token-keys`, {
      description: 'Signs API tokens',
      rotation: '`stagewire token rotate-key` rotates it, and keeps the keys of tokens that customers still hold.',
    });
    this.secrets = this.createSecret('Secrets', `${name}/secrets`, {
      description: "Credentials for customers' destinations",
      rotation: 'Customers issue these credentials, so only they can rotate them.',
    });
    this.destinationKeys = this.createSecret('DestinationKeys', `${name}/destination-keys`, {
      description: "Encrypts customers' stored destinations",
      rotation: 'Stored ciphertexts need the key that made them, so it is never replaced on a schedule.',
      // Never change this: CloudFormation would generate another key, and no stored destination would decrypt.
      generate: {
        secretStringTemplate: '{}',
        generateStringKey: DESTINATION_KEY_ID,
        passwordLength: 64,
        excludePunctuation: true,
      },
    });

    // The stack keeps its own resources and their exports, so that one deployment can move the service to the others.
    const { tableName, documentsBucketName, secrets = {} } = restore;
    if (tableName) this.table = Table.fromTableName(this, 'RestoredTable', tableName);
    if (documentsBucketName)
      this.documentsBucket = Bucket.fromBucketName(this, 'RestoredDocuments', documentsBucketName);
    for (const role of SECRET_ROLES) if (secrets[role]) this[role] = secretNamed(secrets[role]);
  }

  /** This stack deploys first, and cannot drop an export that the last service stack still imports. */
  private exportForGood(): void {
    const buckets = [this.documentsBucket, this.mediaBucket].filter(
      (bucket) => bucket instanceof Bucket && bucket.stack === this,
    );
    const values = buckets.flatMap(({ bucketName, bucketArn }) => [bucketName, bucketArn]);
    for (const value of [this.table.tableName, this.table.tableArn, ...values]) this.exportValue(value);
  }

  private createTable(): Table {
    const text = (name: string) => ({ name, type: AttributeType.STRING });
    const table = new Table(this, 'Table', {
      partitionKey: text('pk'),
      sortKey: text('sk'),
      billingMode: BillingMode.PAY_PER_REQUEST,
      encryption: this.encryptionKey ? TableEncryption.CUSTOMER_MANAGED : TableEncryption.AWS_MANAGED,
      encryptionKey: this.encryptionKey,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
      deletionProtection: true,
      timeToLiveAttribute: TTL_ATTRIBUTE,
      removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
    });
    table.addGlobalSecondaryIndex({
      indexName: INDEXES.due.name,
      partitionKey: text(INDEXES.due.partitionKey),
      sortKey: { name: INDEXES.due.sortKey, type: AttributeType.NUMBER },
      projectionType: ProjectionType.KEYS_ONLY,
    });
    for (const { name, partitionKey, sortKey } of [INDEXES.byOwner, INDEXES.byRecording]) {
      table.addGlobalSecondaryIndex({
        indexName: name,
        partitionKey: text(partitionKey),
        sortKey: text(sortKey),
        projectionType: ProjectionType.INCLUDE,
        nonKeyAttributes: [...LISTED_ATTRIBUTES],
      });
    }
    return table;
  }

  private createBucket(id: string, props: BucketProps): Bucket {
    return new Bucket(this, id, {
      encryption: BucketEncryption.S3_MANAGED,
      blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
      enforceSSL: true,
      removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
      ...props,
    });
  }

  /** It has no value in the template, so no deployment can overwrite or reveal one. */
  private createSecret(
    id: string,
    stem: string,
    about: { description: string; rotation: string; generate?: CfnSecret.GenerateSecretStringProperty },
  ): NamedSecret {
    // A deleted stack leaves its secrets behind. The stack's own id keeps their names from blocking the next.
    const unique = `${stem}/${Fn.select(2, Fn.split('/', this.stackId))}`;
    const kmsKeyId = this.encryptionKey?.keyArn;
    const secret = new CfnSecret(this, id, {
      name: unique,
      description: about.description,
      kmsKeyId,
      generateSecretString: about.generate,
    });
    secret.applyRemovalPolicy(RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE);
    accept(secret, { SMG4: about.rotation });
    return secretNamed(this.exportValue(unique, { name: `${this.stackName}:${id}` }));
  }
}

export function secretNamed(name: string): NamedSecret {
  return {
    name,
    arnPattern: `arn:${Aws.PARTITION}:secretsmanager:${Aws.REGION}:${Aws.ACCOUNT_ID}:secret:${name}-??????`,
  };
}
