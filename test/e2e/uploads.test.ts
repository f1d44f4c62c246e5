import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { queueUrls } from '../../lib/platform/outputs.ts';
import { cli } from '../support/cli.ts';
import { TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

let stack;
let receiver;
const configWith = (media) => ({
  workflows: { definitions: { all: { stages: [{ operation: 'tell' }] } } },
  forwarder: webhooks(receiver.url, { tell: { completionMode: 'delivered' } }),
  media: {
    uploads: [
      { pattern: '{organisationId}/{projectId}/{deviceKey}/{timestamp}_*.mp4' },
      { pattern: 'inbox/**', ...TENANT },
    ],
    ...media,
  },
});

beforeAll(async () => {
  receiver = await startReceiver();
  stack = await startStack(configWith());
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const stagewire = (...args) => cli([...args, '--data-dir', stack.folder.file('data')]);
const put = (key, text = 'clip') => stack.stores.objects.put(stack.live.deployment.outputs.MediaBucket, key, text);
const runIdOf = (key) => automaticRunId(key, TENANT.organisationId, workflowIdOf('all'));
const notify = (body) =>
  stack.sqs.send(
    new SendMessageCommand({ QueueUrl: queueUrls(stack.outputs).uploads, MessageBody: JSON.stringify(body) }),
  );
const record = (bucket, key, eventName = 'ObjectCreated:Put') => ({
  eventName,
  eventTime: '2026-09-24T14:00:00.000Z',
  s3: { bucket: { name: bucket }, object: { key, size: 4, eTag: 'e' } },
});

/** Does something, and waits until the engine is done with the `count` notifications that it causes. */
async function handled(count, act) {
  let done = 0;
  const remove = stack.local.cloud.endpoint.observe(({ operation, input }) => {
    if (operation === 'DeleteMessageBatch' && input.QueueUrl.endsWith('-uploads')) done += input.Entries.length;
  });
  await act();
  await until(() => done >= count).finally(remove);
}

test('`stagewire upload` opens a run with the tenant, device and time of the key', async () => {
  const key = 'acme/yard/gate/1790258400_a.mp4';
  const { code, stdout } = await stagewire('upload', stack.folder.write('clip.mp4', 'twelve bytes'), key);
  expect([code, stdout]).toEqual([0, expect.stringContaining(`${key} (12 bytes)`)]);
  expect(await stack.ended(runIdOf(key))).toMatchObject({
    ...{ state: 'completed', key, tenant: TENANT, device: { deviceKey: 'gate' }, recordingTimestamp: 1790258400 },
    inputs: { upload: { size: 12, eTag: expect.stringMatching(/^[0-9a-f]{32}$/) } },
  });
  expect(await stack.stores.objects.get(stack.outputs.MediaBucket, key)).toBe('twelve bytes');
});

test.each([
  ['absent.mp4', 'a.mp4', 1, 'absent.mp4 does not exist'],
  ['docs', 'a.mp4', 1, 'docs is not a file'],
  ['README.md', 'folder/', 2, 'the key must name an object'],
])('`stagewire upload %s %s` is refused', async (file, key, code, message) => {
  expect(await stagewire('upload', file, key)).toMatchObject({ code, stderr: expect.stringContaining(message) });
});

test.each(['a b+c.mp4', '100%25 %.mp4', 'ворота/門 🎥.mp4', 'a&b=c?#.mp4'])(
  'the key %s arrives as it is',
  async (name) => {
    await put(`inbox/${name}`);
    expect((await receiver.first(runIdOf(`inbox/${name}`))).invocation.media.key).toBe(`inbox/${name}`);
  },
);

test("the same upload twice opens one run, at the upload's time", async () => {
  const body = { Records: [record(stack.outputs.MediaBucket, 'inbox/twice.mp4')] };
  await handled(2, () => Promise.all([notify(body), notify(body)]));
  const { runId, recordingTimestamp } = await stack.ended(runIdOf('inbox/twice.mp4'));
  expect((await stack.request('GET', '/workflows/runs?key=inbox/twice.mp4')).body.runs).toHaveLength(1);
  expect([recordingTimestamp, receiver.of(runId).length]).toEqual([1790258400, 1]);
});

test('what is no recording of ours opens no run, and is no error', async () => {
  const count = async () => (await stack.request('GET', '/workflows/runs')).body.runs.length;
  const before = await count();
  await handled(6, async () => {
    await Promise.all([put('inbox/folder/', ''), put('inbox/empty.mp4', ''), put('elsewhere/a.mp4')]);
    await notify({ Service: 'Amazon S3', Event: 's3:TestEvent', Bucket: stack.outputs.MediaBucket });
    await notify({ Records: [record('another', 'inbox/other.mp4')] });
    await notify({ Records: [record(stack.outputs.MediaBucket, 'inbox/gone.mp4', 'ObjectRemoved:Delete')] });
  });
  expect(await count()).toBe(before);
  await until(() => stack.logs.some((line) => line.includes('"UploadsUnmatched":1')));
  expect(stack.logs.filter((line) => line.includes('"level":"ERROR"'))).toEqual([]);
});

test('a key without a valid tenant is a dead letter', async () => {
  await handled(1, () => put('acme/*/gate/1790258400_a.mp4'));
  const { MessageAttributes } = await stack.take(`${queueUrls(stack.outputs).uploads}-dlq`);
  expect(MessageAttributes.reason.StringValue).toContain('{projectId} is "*"');
});

test('a notification that cannot be read is a dead letter, whole, and can be sent back', async () => {
  const body = { Records: [record(stack.outputs.MediaBucket, 'inbox/%E0.mp4')] };
  await handled(1, () => notify(body));
  expect(JSON.parse((await stagewire('dlq', 'list', '--json')).stdout).queues).toMatchObject([
    {
      queue: 'uploads',
      messages: [{ reason: expect.stringContaining('percent-encoded'), body: JSON.stringify(body) }],
    },
  ]);
  await handled(1, async () => expect((await stagewire('dlq', 'redrive')).stdout).toBe('uploads: 1 of 1 sent back\n'));
});

test('a traceparent header gives the trace id of a hand-off that has none', async () => {
  const trace = '4bf92f3577b34da6a3ce929d0e0e4736';
  const traceOf = async (traceparent, body) => {
    const { runs } = (await stack.request('POST', '/workflows/runs', { body, headers: { traceparent } })).body;
    return (await stack.run(runs[0].runId)).traceId;
  };
  expect(await traceOf(`00-${trace}-00f067aa0ba902b7-01`, { key: 'traced.mp4' })).toBe(trace);
  expect(await traceOf(`00-${trace}-00f067aa0ba902b7-01`, { key: 'own.mp4', traceId: 'own' })).toBe('own');
  expect(await traceOf(`00-${trace}-0000000000000000-01`, { key: 'invalid.mp4' })).not.toBe(trace);
});

test('`explain --upload` names the pattern and the run', async () => {
  const explain = (key) => cli(['explain', '--upload', key, '--config', stack.folder.file('stagewire.yaml')]);
  expect((await explain('inbox/a.mp4')).stdout).toMatch(
    new RegExp(`^✗ pattern 1: .*✓ pattern 2: inbox/.*project +yard.*opens run ${runIdOf('inbox/a.mp4')}`, 's'),
  );
  expect((await explain('a.mp4')).stdout).toMatch(/✗ pattern 2: .*\nIt opens no run: the key fits no pattern/);
});

test("the operator's own bucket opens runs too", async () => {
  await stack.deploy(configWith({ bucket: 'recordings' }));
  await stack.stores.objects.put('recordings', 'inbox/own.mp4', 'clip');
  expect((await stack.ended(runIdOf('inbox/own.mp4'))).state).toBe('completed');
});
