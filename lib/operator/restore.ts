import {
  DescribeTableCommand,
  DescribeTimeToLiveCommand,
  DynamoDBClient,
  UpdateContinuousBackupsCommand,
  UpdateTableCommand,
  UpdateTimeToLiveCommand,
} from '@aws-sdk/client-dynamodb';
import { DeleteObjectCommand, ListObjectVersionsCommand } from '@aws-sdk/client-s3';
import pLimit from 'p-limit';
import { SECOND } from '../contract/duration.ts';
import { CommandError, isNamed } from '../contract/errors.ts';
import { type AwsOptions, clientOptions } from '../platform/clients.ts';
import { INDEXES, TTL_ATTRIBUTE } from '../platform/layout.ts';
import { createS3Client } from '../platform/s3.ts';

const CALLS_AT_ONCE = 20;

/** Gives a restored table the settings that DynamoDB does not restore: its TTL, its backups and its protection. */
export async function prepareTable(TableName: string, aws: AwsOptions): Promise<void> {
  const client = new DynamoDBClient(clientOptions(aws));
  const { Table } = await client.send(new DescribeTableCommand({ TableName })).catch((error: unknown) => {
    if (!isNamed(error, 'ResourceNotFoundException')) throw error;
    throw new CommandError('not_found', `this account and region have no table ${TableName}`);
  });
  if (Table?.TableStatus !== 'ACTIVE')
    throw new CommandError('in_use', `${TableName} is not active yet; wait, and run this again`);
  const has = new Set(Table.GlobalSecondaryIndexes?.map(({ IndexName }) => IndexName));
  const missing = Object.values(INDEXES).find(({ name }) => !has.has(name));
  if (missing)
    throw new CommandError('refused', `${TableName} lacks the index ${missing.name}; restore it with all its indexes`);

  const { TimeToLiveDescription: ttl } = await client.send(new DescribeTimeToLiveCommand({ TableName }));
  // DynamoDB refuses to enable it twice.
  if (!ttl?.TimeToLiveStatus?.startsWith('ENABL')) {
    const TimeToLiveSpecification = { AttributeName: TTL_ATTRIBUTE, Enabled: true };
    await client.send(new UpdateTimeToLiveCommand({ TableName, TimeToLiveSpecification }));
  }
  const PointInTimeRecoverySpecification = { PointInTimeRecoveryEnabled: true };
  await client.send(new UpdateContinuousBackupsCommand({ TableName, PointInTimeRecoverySpecification }));
  if (!Table.DeletionProtectionEnabled)
    await client.send(new UpdateTableCommand({ TableName, DeletionProtectionEnabled: true }));
}

/**
 * Brings back the objects that were deleted since a time, and returns how many. No object is ever overwritten with
 * other text, so that is all that an earlier table needs of its bucket.
 */
export async function undeleteObjects(
  Bucket: string,
  since: number,
  aws: AwsOptions,
  onProgress?: (sofar: number) => void,
): Promise<number> {
  const client = createS3Client(aws);
  const markers: { Key?: string; VersionId?: string }[] = [];
  let page: { KeyMarker?: string; VersionIdMarker?: string } = {};
  do {
    const listed = await client.send(new ListObjectVersionsCommand({ Bucket, ...page }));
    // S3 gives whole seconds.
    const recent = listed.DeleteMarkers?.filter(({ LastModified }) => Number(LastModified) + SECOND > since) ?? [];
    markers.push(...recent.map(({ Key, VersionId }) => ({ Key, VersionId })));
    page = listed.IsTruncated ? { KeyMarker: listed.NextKeyMarker, VersionIdMarker: listed.NextVersionIdMarker } : {};
  } while (page.KeyMarker);

  const restored = new Set<string | undefined>();
  await pLimit(CALLS_AT_ONCE).map(markers, async ({ Key, VersionId }) => {
    await client.send(new DeleteObjectCommand({ Bucket, Key, VersionId }));
    onProgress?.(restored.add(Key).size);
  });
  return restored.size;
}
