import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { expect, test } from 'vitest';
import { accept } from '../../lib/cdk/accept.ts';
import { configOf, propertiesOf, synth } from './synth.ts';
import { stages } from './variants.ts';

const uploads = [{ pattern: '{organisationId}/**' }];
const deploy = (config, options?) => synth({ config: configOf({ ...stages, ...config }).config, options });
const notifications = (template) =>
  propertiesOf(template, 'S3::Bucket').flatMap((bucket) => bucket?.NotificationConfiguration ?? []);
const allowedToSend = (template) =>
  propertiesOf(template, 'SQS::QueuePolicy')
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
    .filter(({ Effect }) => Effect === 'Allow');

test("the stack's own bucket notifies its queue, once the queue's policy lets it", () => {
  const { data, service } = deploy({ media: { uploads }, events: { bus: 'default' } }, (own) => ({
    namePrefix: 'staging',
    encryptionKey: new Key(own, 'Key'),
  }));
  const [bucket] = Object.values(data.findResources('AWS::S3::Bucket')).filter(({ DependsOn }) => DependsOn);
  expect(bucket.DependsOn).toContainEqual(expect.stringMatching(/^UploadsQueuePolicy/));
  expect(notifications(data)).toMatchObject([{ QueueConfigurations: [{ Event: 's3:ObjectCreated:*' }] }]);
  expect(allowedToSend(data)).toMatchObject([
    { Principal: { Service: 's3.amazonaws.com' }, Condition: { StringEquals: { 'aws:SourceAccount': {} } } },
  ]);
  expect(propertiesOf(data, 'SQS::Queue')).toMatchObject([
    { QueueName: 'staging-stagewire-uploads-dlq', SqsManagedSseEnabled: true, MaximumMessageSize: 1_048_576 },
    { QueueName: 'staging-stagewire-uploads', SqsManagedSseEnabled: true, MaximumMessageSize: 1_048_576 },
  ]);
  const alarms = JSON.stringify(propertiesOf(service, 'CloudWatch::Alarm'));
  expect(alarms).toMatch(/staging-stagewire-uploads-dlq.*EventsDeadLetters/);
});

test('a bucket that the operator brings may send, and its notifications are left alone', () => {
  const bus = 'arn:aws:events:eu-west-1:111122223333:event-bus/ops';
  const { data, service } = deploy({ media: { uploads, bucket: 'recordings' }, events: { bus } });
  expect(JSON.stringify(allowedToSend(data))).toMatch(/aws:SourceArn.*:s3:::recordings"/);
  expect(JSON.stringify([data, service])).not.toMatch(/Notification|Custom::/);
  expect(JSON.stringify(service.findOutputs('UploadsQueueArn'))).toContain(':stagewire-uploads');
  expect(JSON.stringify(service).match(/"Action":\[?"events:[^}]*/g)).toEqual([
    `"Action":["events:PutEvents","events:DescribeEventBus"],"Effect":"Allow","Resource":"${bus}"`,
  ]);
});

test("a bucket of the operator's app is left alone too", () => {
  let own;
  const { templateOf, data } = deploy({ media: { uploads } }, (stack) => {
    own = stack;
    accept(stack, { S1: "The test's stand-in for an operator's bucket." });
    return { mediaBucket: new Bucket(stack, 'Recordings', { enforceSSL: true }) };
  });
  expect([notifications(templateOf(own)), allowedToSend(data).length]).toEqual([[], 1]);
});

test('a topic and a rule that are named may send to the uploads queue', () => {
  const uploadsVia = ['arn:aws:sns:eu-west-1:111122223333:clips', 'arn:aws:events:eu-west-1:111122223333:rule/clips'];
  const { data } = deploy({ media: { bucket: 'recordings', uploads, uploadsVia } });
  expect(allowedToSend(data).slice(1)).toMatchObject(
    ['sns.amazonaws.com', 'events.amazonaws.com'].map((Service, index) => ({
      Principal: { Service },
      Condition: { ArnEquals: { 'aws:SourceArn': uploadsVia[index] } },
    })),
  );
});
