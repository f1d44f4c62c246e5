import {
  CreateTableCommand,
  DescribeTableCommand,
  DynamoDBClient,
  PutItemCommand,
  paginateScan,
} from '@aws-sdk/client-dynamodb';
import { CreateBucketCommand, PutBucketVersioningCommand } from '@aws-sdk/client-s3';
import { createS3Client } from '../../lib/platform/s3.ts';
import { createSecretStore } from '../../lib/platform/secret-writer.ts';

/** Copies a deployment's table, documents and secrets to new resources, and gives the construct's `restore` for them. */
export async function copyData({ outputs, aws, stores: { objects } }) {
  const [tableName, documentsBucketName] = ['restored', 'restored-documents'];
  const client = new DynamoDBClient(aws);
  const { Table } = await client.send(new DescribeTableCommand({ TableName: outputs.TableName }));
  const { KeySchema, AttributeDefinitions } = Table;
  const GlobalSecondaryIndexes = Table.GlobalSecondaryIndexes.map(({ IndexName, KeySchema, Projection }) => ({
    IndexName,
    KeySchema,
    Projection,
  }));
  const shape = { KeySchema, AttributeDefinitions, GlobalSecondaryIndexes, BillingMode: 'PAY_PER_REQUEST' };
  await client.send(new CreateTableCommand({ TableName: tableName, ...shape }));
  for await (const { Items } of paginateScan({ client }, { TableName: outputs.TableName })) {
    for (const Item of Items) await client.send(new PutItemCommand({ TableName: tableName, Item }));
  }

  const [s3, Bucket] = [createS3Client(aws), documentsBucketName];
  await s3.send(new CreateBucketCommand({ Bucket }));
  await s3.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }));
  for (const key of await objects.list(outputs.DocumentsBucket, '')) {
    await objects.put(Bucket, key, await objects.get(outputs.DocumentsBucket, key));
  }

  const secrets = {};
  const sources = {
    tokenKeys: outputs.TokenKeysSecret,
    secrets: outputs.SecretsSecret,
    destinationKeys: outputs.DestinationKeysSecret,
  };
  for (const [role, source] of Object.entries(sources)) {
    secrets[role] = `restored/${role}`;
    await createSecretStore(secrets[role], aws).write(await createSecretStore(source, aws).read());
  }
  return { tableName, documentsBucketName, secrets };
}
