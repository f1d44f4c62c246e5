import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Certificate } from 'aws-cdk-lib/aws-certificatemanager';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { HostedZone } from 'aws-cdk-lib/aws-route53';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { expect, test } from 'vitest';
import { ROUTES } from '../../lib/api/routes.ts';
import { GATEWAY_ROUTES } from '../../lib/cdk/api.ts';
import { Stagewire } from '../../lib/cdk/index.ts';
import { checkProps } from '../../lib/cdk/props.ts';
import { configOf, operatorStack, propertiesOf, synth } from './synth.ts';

const text = JSON.stringify;
const functionOf = (service, name) =>
  propertiesOf(service, 'Lambda::Function').find(({ Description }) => Description === `Stagewire ${name}`);
const rolesOf = (service) => propertiesOf(service, 'IAM::Role').map((role) => text(role.Policies));
const domainIn = (own) => ({
  name: 'workflows.example.com',
  certificate: new Certificate(own, 'Certificate', { domainName: 'workflows.example.com' }),
  hostedZone: new HostedZone(own, 'Zone', { zoneName: 'example.com' }),
});
const throttle = { rateLimit: 50, burstLimit: 100 };

test('an existing media bucket is read, with its key, and none is made', () => {
  const { data, service } = synth({
    options: (own) => ({
      mediaBucket: Bucket.fromBucketAttributes(own, 'Media', {
        bucketName: 'recordings',
        encryptionKey: new Key(own, 'MediaKey'),
      }),
    }),
  });
  data.resourceCountIs('AWS::S3::Bucket', 2);
  service.hasOutput('MediaBucket', { Value: 'recordings' });
  // The handler, and the API, which signs URLs for `media.read`.
  expect(rolesOf(service).filter((role) => /:::recordings\/\*.*kms:Decrypt.*MediaKey/.test(role))).toHaveLength(2);
});

test('a custom domain gets a record, and is the base of callbacks; the API is throttled', () => {
  const { service } = synth({ options: (own) => ({ domain: domainIn(own), throttle }) });
  service.resourceCountIs('AWS::ApiGatewayV2::ApiMapping', 1);
  service.hasResourceProperties('AWS::Route53::RecordSet', { Name: 'workflows.example.com.' });
  expect(functionOf(service, 'forwarder').Environment.Variables.STAGEWIRE_API_URL).toBe(
    'https://workflows.example.com',
  );
  service.hasResourceProperties('AWS::ApiGatewayV2::Stage', {
    DefaultRouteSettings: { ThrottlingRateLimit: 50, ThrottlingBurstLimit: 100 },
  });
});

test('a REST API has every route, and its address reaches the forwarder without a cycle', () => {
  const { service } = synth({ options: () => ({ apiType: 'rest' }) });
  service.resourceCountIs('AWS::ApiGatewayV2::Api', 0);
  service.resourceCountIs('AWS::ApiGateway::Method', GATEWAY_ROUTES.length + 1);
  // The one more is the catch-all, which leads to the API function.
  const others = Object.values(ROUTES).filter((route) => !GATEWAY_ROUTES.includes(route));
  expect(others.filter((route) => route.function !== 'api')).toEqual([]);
  expect(text(functionOf(service, 'forwarder').Environment.Variables.STAGEWIRE_API_URL)).toMatch(/RestApi.*"\/v1"/);
});

test('a REST API takes a domain and throttling too', () => {
  const { service } = synth({ options: (own) => ({ apiType: 'rest', domain: domainIn(own), throttle }) });
  service.resourceCountIs('AWS::ApiGateway::BasePathMapping', 1);
  service.resourceCountIs('AWS::Route53::RecordSet', 1);
  expect(propertiesOf(service, 'ApiGateway::Stage')[0].MethodSettings).toMatchObject([{ ThrottlingRateLimit: 50 }]);
});

test('only the forwarder and the pump join the VPC, and their roles let Lambda attach them', () => {
  const { service } = synth({ options: (own) => ({ forwarderNetwork: { vpc: new Vpc(own, 'Vpc') } }) });
  const attached = propertiesOf(service, 'Lambda::Function').filter(({ VpcConfig }) => VpcConfig);
  expect(attached).toEqual(['forwarder', 'pump'].map((name) => functionOf(service, name)));
  expect(rolesOf(service).filter((role) => role.includes('ec2:CreateNetworkInterface'))).toHaveLength(2);
});

test('concurrency is reserved for the functions that are named, and for no other', () => {
  const { service } = synth({ options: () => ({ reservedConcurrency: { callback: 100 } }) });
  const reserving = propertiesOf(service, 'Lambda::Function').filter((each) => each.ReservedConcurrentExecutions);
  expect(reserving).toEqual([{ ...functionOf(service, 'callback'), ReservedConcurrentExecutions: 100 }]);
});

test('a KMS key encrypts the table, buckets, secrets and queues, and every role may use it', () => {
  const { data, service } = synth({ options: (own) => ({ encryptionKey: new Key(own, 'OwnKey') }) });
  const holders = [
    ...['DynamoDB::Table', 'SecretsManager::Secret'].flatMap((type) => propertiesOf(data, type)),
    ...propertiesOf(data, 'S3::Bucket').filter(({ LoggingConfiguration }) => LoggingConfiguration),
    ...propertiesOf(service, 'SQS::Queue'),
  ];
  expect(holders.map((holder) => text(holder).includes('OwnKey'))).toEqual(Array(16).fill(true));
  for (const role of rolesOf(service)) expect(role).toMatch(/"kms:Decrypt","kms:GenerateDataKey".*OwnKey/);
});

test('every alarm notifies the topic, and logs are kept as long as asked', () => {
  const { service } = synth({ options: (own) => ({ alarmTopic: new Topic(own, 'Pager'), logRetention: 7 }) });
  for (const alarm of propertiesOf(service, 'CloudWatch::Alarm')) expect(text(alarm.AlarmActions)).toContain('Pager');
  service.allResourcesProperties('AWS::Logs::LogGroup', { RetentionInDays: 7 });
});

test('two deployments in one account share no name, and each knows its own queues', () => {
  let other;
  const { stagewire, assembly, templateOf, service } = synth({
    options: () => ({ namePrefix: 'staging' }),
    extend: (_, app) => (other = new Stagewire(app, 'Other', { config: configOf().config })),
  });
  const namesOf = ({ data, service }) =>
    [data, service].flatMap((stack) => {
      const { Resources, Outputs } = templateOf(stack).toJSON();
      const named = Object.values(Resources).map(
        ({ Properties: own }) => own?.QueueName ?? own?.AlarmName ?? own?.DashboardName ?? own?.Name,
      );
      const exported = Object.values(Outputs).map(({ Export }) => Export?.Name);
      return [stack.stackName, ...named, ...exported].filter(Boolean).map((name) => text(name));
    });
  expect(new Set(namesOf(stagewire)).intersection(new Set(namesOf(other)))).toEqual(new Set());

  const bundle = `asset.${functionOf(service, 'engine').Code.S3Key.replace('.zip', '')}`;
  const { operations } = JSON.parse(readFileSync(join(assembly.directory, bundle, 'config.json'), 'utf8'));
  expect(operations[0].queue).toBe('staging-kcloud-forwarder-queue.fifo');
  service.hasResourceProperties('AWS::SQS::Queue', { QueueName: operations[0].queue });
});

test("a producer and an outside stage get their grants, in the operator's own stack", () => {
  let outside;
  const { templateOf } = synth({
    extend(stagewire, app) {
      outside = operatorStack(app, 'Outside');
      const role = (id) => new Role(outside, id, { assumedBy: new ServicePrincipal('ecs-tasks.amazonaws.com') });
      stagewire.grantHandOffs(role('Producer'));
      stagewire.grantStage('flag', role('Stage'));
      expect(() => stagewire.grantStage('flagg', role('Lost'))).toThrow(/no operation "flagg".*"flag"/);
    },
  });
  const [producer, stage] = propertiesOf(templateOf(outside), 'IAM::Policy').map(({ PolicyDocument }) =>
    PolicyDocument.Statement.flatMap(({ Action }) => Action),
  );
  expect(producer).toEqual(['sqs:SendMessage', 's3:PutObject']);
  expect(stage).toEqual(
    expect.arrayContaining([...producer, 'sqs:ReceiveMessage', 'sqs:DeleteMessage', 's3:GetObject']),
  );
});

test.each([
  [{ namePrefix: 'My Team' }, /namePrefix is "My Team"/],
  [{ apiType: 'REST' }, /use "http" or "rest"/],
  [{ throttle: { rateLimit: 10, burstLimit: 0 } }, /burstLimit/],
  [{ reservedConcurrency: { calback: 5 } }, /is no function.*callback/],
  [{ domain: { name: 'https://example.com' } }, /a bare host name/],
])('%j is refused', (options, message) => {
  expect(() => synth({ options: () => options })).toThrow(message);
});

test('the checks are in force: a finding that nobody accepted fails the synth', () => {
  expect(() => synth({ extend: ({ service }) => new Queue(service, 'Careless') })).toThrow(/AwsSolutions-SQS4/);
});

test('`restore` moves the service to other data, and the data stack keeps its own', () => {
  const secrets = { tokenKeys: 'old/tokens', secrets: 'old/secrets', destinationKeys: 'old/destinations' };
  const restore = { tableName: 'old-table', documentsBucketName: 'old-documents', secrets };
  const { data, service } = synth({ options: () => ({ restore }) });
  data.resourceCountIs('AWS::DynamoDB::Table', 1);
  data.resourceCountIs('AWS::SecretsManager::Secret', 3);
  expect(functionOf(service, 'api').Environment.Variables).toMatchObject({
    STAGEWIRE_TABLE: 'old-table',
    STAGEWIRE_DOCUMENTS_BUCKET: 'old-documents',
    STAGEWIRE_TOKEN_KEYS: 'old/tokens',
    STAGEWIRE_DESTINATION_KEYS: 'old/destinations',
  });
  const imports = text(service.toJSON()).match(/(?<="Fn::ImportValue":")[^"]+/g);
  expect(imports.filter((name) => !name.includes('Media'))).toEqual([]);
});

test.each([
  [{ table: 'x' }, 'restore.table is not an option'],
  [{ tableName: undefined }, 'restore.tableName must be a name'],
  [{ secrets: { tokenKeys: 'arn:aws:secretsmanager:x' } }, 'restore.secrets.tokenKeys must be a name'],
  [{ secrets: 'old' }, 'restore.secrets must be an object'],
  ['old-table', 'restore must be an object'],
])('`restore` refuses %j', (restore, cause) => {
  expect(() => checkProps({ restore })).toThrow(cause);
});

test("a handler gets its service's host, and only its role reads its secret or writes its artifacts", () => {
  const handler = join(import.meta.dirname, '../../examples/stages/flag.ts');
  const layer = 'arn:aws:lambda:eu-west-1:111122223333:layer:ffmpeg:3';
  const cut = { handler, layers: [layer], secrets: ['PAGER'], ephemeralStorage: 2048, architecture: 'x86_64' };
  const { config } = configOf({ workflows: { stages: { cut: {}, plain: {} } }, services: { cut, plain: { handler } } });
  const { service } = synth({ config });
  expect(functionOf(service, 'stage cut')).toMatchObject({
    Layers: [layer],
    Architectures: ['x86_64'],
    EphemeralStorage: { Size: 2048 },
  });
  expect(functionOf(service, 'stage plain').Architectures).toEqual(['arm64']);
  const holders = (pattern) => rolesOf(service).filter((role) => pattern.test(role));
  expect(holders(/PAGER-\?{6}/)).toHaveLength(1);
  expect(holders(/artifact\.cut/)).toEqual(holders(/PAGER/));
  expect(holders(/artifact\.plain/).join()).not.toContain('secretsmanager');
});
