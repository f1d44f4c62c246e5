import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { readDeployment } from '../../lib/local/deployment.ts';
import { ROOT } from '../support/files.ts';
import { configOf, propertiesOf, synth } from './synth.ts';

let built;
beforeAll(() => {
  built = synth();
});

describe('data', () => {
  test('whatever holds data keeps its logical id, since a new id would replace it', () => {
    const holders = (template) =>
      Object.entries(template.toJSON().Resources)
        .filter(([, { Type }]) => /::(Table|Bucket|Secret|Queue|LogGroup)$/.test(Type))
        .map(([id, { DeletionPolicy }]) => `${id} ${DeletionPolicy}`);
    expect([...holders(built.data), ...holders(built.service)]).toMatchInlineSnapshot(`
      [
        "TableCD117FA1 RetainExceptOnCreate",
        "AccessLogs8B620ECA RetainExceptOnCreate",
        "Documents7E5B2978 RetainExceptOnCreate",
        "MediaA721A567 RetainExceptOnCreate",
        "TokenKeys RetainExceptOnCreate",
        "Secrets RetainExceptOnCreate",
        "DestinationKeys RetainExceptOnCreate",
        "Logs6819BB44 Delete",
        "WorkflowsDeadLettersC5D7D7F8 Delete",
        "WorkflowsQueue77C188B8 Delete",
        "RunsDeadLettersF9AADD0C Delete",
        "RunsQueue4439DC38 Delete",
        "PumpsDeadLetters2B83AC09 Delete",
        "PumpsQueue1B68DE51 Delete",
        "StageskcloudforwarderqueuefifoDeadLettersF9404373 Delete",
        "StageskcloudforwarderqueuefifoQueue4E7105C1 Delete",
        "StageskcloudflagqueuefifoDeadLettersA94DD1A0 Delete",
        "StageskcloudflagqueuefifoQueue3DC0C6E9 Delete",
        "AccessLogs8B620ECA Delete",
        "ApiLogs3D05D88B Delete",
      ]
    `);
  });

  test('it is encrypted, private, recoverable and reached over TLS only', () => {
    const { data, service } = built;
    data.allResourcesProperties('AWS::DynamoDB::Table', {
      SSESpecification: { SSEEnabled: true },
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
      DeletionProtectionEnabled: true,
    });
    const versioned = propertiesOf(data, 'S3::Bucket').filter((bucket) => bucket.VersioningConfiguration);
    expect(versioned.map(({ LifecycleConfiguration }) => LifecycleConfiguration.Rules.at(-1))).toMatchObject([
      { NoncurrentVersionExpiration: { NoncurrentDays: 35 } },
    ]);
    for (const { BucketEncryption, PublicAccessBlockConfiguration } of propertiesOf(data, 'S3::Bucket')) {
      expect(BucketEncryption).toBeDefined();
      expect(Object.values(PublicAccessBlockConfiguration)).toEqual([true, true, true, true]);
    }
    service.allResourcesProperties('AWS::SQS::Queue', { SqsManagedSseEnabled: true });
    service.allResourcesProperties('AWS::Logs::LogGroup', { RetentionInDays: 30 });
    const tlsOnly = { Effect: 'Deny', Condition: { Bool: { 'aws:SecureTransport': 'false' } } };
    for (const [template, type] of [
      [data, 'S3::Bucket'],
      [service, 'SQS::Queue'],
    ]) {
      const policies = propertiesOf(template, `${type}Policy`).map(({ PolicyDocument }) => PolicyDocument.Statement[0]);
      expect(policies).toMatchObject(propertiesOf(template, type).map(() => tlsOnly));
    }
  });

  test("a secret's name is the stack's own, so a retained one blocks no later stack", () => {
    const names = propertiesOf(built.data, 'SecretsManager::Secret').map(({ Name }) => JSON.stringify(Name));
    expect(names).toEqual(Array(3).fill(expect.stringContaining('AWS::StackId')));
  });
});

test('each function has a role of its own, with only these actions', () => {
  const templates = [built.data.toJSON(), built.service.toJSON()];
  const { functions, resources } = readDeployment({ directory: '', templates }, { endpoint: '', apiUrl: '' });
  const actionsOf = (roleArn) => {
    const { Statement } = resources.find(({ arn }) => arn === roleArn).properties.Policies[0].PolicyDocument;
    expect(Statement.flatMap(({ Resource }) => Resource)).not.toContain('*');
    const actions = new Set(Statement.flatMap(({ Action }) => Action).sort());
    return [...actions].filter((action) => !action.startsWith('logs:')).join(' ');
  };
  expect(new Set(functions.map(({ roleArn }) => roleArn)).size).toBe(functions.length);
  expect(resources.filter(({ type }) => /^AWS::IAM::.*Policy/.test(type))).toEqual([]);
  expect(Object.fromEntries(functions.map(({ name, roleArn }) => [name, actionsOf(roleArn)]))).toMatchInlineSnapshot(`
    {
      "api": "dynamodb:BatchGetItem dynamodb:DeleteItem dynamodb:GetItem dynamodb:PutItem dynamodb:Query dynamodb:UpdateItem s3:DeleteObject s3:GetObject s3:ListBucket s3:PutObject secretsmanager:GetSecretValue sqs:SendMessage",
      "callback": "dynamodb:BatchGetItem dynamodb:GetItem dynamodb:Query dynamodb:UpdateItem s3:PutObject secretsmanager:GetSecretValue sqs:SendMessage",
      "engine": "dynamodb:BatchGetItem dynamodb:DeleteItem dynamodb:GetItem dynamodb:PutItem dynamodb:Query dynamodb:UpdateItem s3:DeleteObject s3:GetObject s3:ListBucket s3:PutObject sqs:ChangeMessageVisibility sqs:DeleteMessage sqs:GetQueueAttributes sqs:ReceiveMessage sqs:SendMessage",
      "forwarder": "dynamodb:BatchGetItem dynamodb:DeleteItem dynamodb:GetItem dynamodb:PutItem dynamodb:UpdateItem s3:GetObject s3:PutObject secretsmanager:GetSecretValue sqs:ChangeMessageVisibility sqs:DeleteMessage sqs:GetQueueAttributes sqs:ReceiveMessage sqs:SendMessage",
      "pump": "dynamodb:BatchGetItem dynamodb:DeleteItem dynamodb:GetItem dynamodb:PutItem dynamodb:Query dynamodb:UpdateItem s3:GetObject s3:PutObject secretsmanager:GetSecretValue sqs:ChangeMessageVisibility sqs:DeleteMessage sqs:GetQueueAttributes sqs:ReceiveMessage sqs:SendMessage",
      "stage flag": "s3:GetObject s3:PutObject sqs:ChangeMessageVisibility sqs:DeleteMessage sqs:GetQueueAttributes sqs:ReceiveMessage sqs:SendMessage",
      "sweeper": "dynamodb:BatchGetItem dynamodb:DeleteItem dynamodb:GetItem dynamodb:PutItem dynamodb:Query dynamodb:Scan dynamodb:UpdateItem s3:DeleteObject s3:GetObject s3:ListBucket s3:PutObject sqs:SendMessage",
    }
  `);
});

describe('alarms', () => {
  const alarms = () =>
    Object.fromEntries(
      propertiesOf(built.service, 'CloudWatch::Alarm').map((alarm) => [
        alarm.AlarmName.replace('stagewire-', ''),
        alarm,
      ]),
    );

  test('the runbook has an entry for each, and there is one dashboard', () => {
    const headings = readFileSync(join(ROOT, 'docs/reference/runbook.md'), 'utf8').match(/(?<=^## ).+/gm);
    expect(Object.keys(alarms())).toEqual(headings);
    built.service.resourceCountIs('AWS::CloudWatch::Dashboard', 1);
  });

  test("a pump's planned wait does not count towards its queue's age", () => {
    expect(alarms()['queue-age'].Metrics[0].Expression).toBe('MAX([m0 - 0, m1 - 0, m2 - 0, m3 - 0, m4 - 300])');
  });

  test('a sweeper that reports nothing raises its alarm', () => {
    expect(alarms()['silent-sweeper']).toMatchObject({
      MetricName: 'Sweeps',
      Dimensions: [{ Name: 'service', Value: 'stagewire' }],
      ComparisonOperator: 'LessThanThreshold',
      TreatMissingData: 'breaching',
    });
  });
});

test('no secret value is anywhere in the cloud assembly', () => {
  const env = {
    FORWARDER_RABBITMQ_HOST: 'mq.example.com',
    FORWARDER_RABBITMQ_QUEUE: 'named-in-the-assembly',
    FORWARDER_RABBITMQ_PASSWORD: 'hunter2-in-values',
  };
  const { config, warnings } = configOf(
    {
      workflows: { stages: { forwarder: { enabled: true }, flag: { enabled: true } } },
      services: { forwarder: { env }, flag: { handler: join(ROOT, 'examples/stages/flag.ts'), env } },
    },
    { FORWARDER_RABBITMQ_CA: 'hunter2-in-the-environment' },
  );
  expect(warnings.map(({ message }) => message).join()).toContain('secrets set FORWARDER_RABBITMQ_PASSWORD');
  const everything = readdirSync(synth({ config }).assembly.directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8'))
    .join();
  expect(['named-in-the-assembly', 'hunter2'].map((text) => everything.includes(text))).toEqual([true, false]);
});

test("a webhook's cold start does not load the RabbitMQ client", () => {
  const { Code } = propertiesOf(built.service, 'Lambda::Function').find((each) => /forwarder/.test(each.Description));
  const bundle = join(built.assembly.directory, `asset.${Code.S3Key.replace('.zip', '')}`);
  const read = (name) => readFileSync(join(bundle, name), 'utf8');
  const atStart = new Set(['index.mjs']);
  for (const name of atStart)
    for (const [, next] of read(name).matchAll(/(?:from|import)"\.\/([^"]+)"/g)) atStart.add(next);
  const holders = readdirSync(bundle).filter((name) => read(name).includes('ConnectionOpenOk'));
  expect(holders.map((name) => atStart.has(name))).toEqual([false]);
});
