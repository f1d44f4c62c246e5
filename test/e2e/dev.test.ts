import { statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readStackFile } from '../../lib/local/data-dir.ts';
import { readDeployment } from '../../lib/local/deployment.ts';
import { cli, startDev, startNode } from '../support/cli.ts';
import { clientFor } from '../support/client.ts';
import { folderWith, ROOT } from '../support/files.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, webhooks } from '../support/stack.ts';

test('npm start goes from an upload to the event, and exits', async () => {
  using folder = folderWith();
  const { code, stdout, stderr } = await startNode(['examples/demo/demo.ts', folder.path]).finished;
  expect([code, stderr]).toEqual([0, '']);
  expect(stdout).toMatch(
    /Uploading.*workflow-invocation\/v1.*202 Accepted.*"name": "review".*stagewire.run.ended.*gate-check +completed.*flag +resolved/s,
  );
  expect(stdout).toContain(`downloaded the clip's ${statSync('examples/demo/clip.webm').size} bytes`);
});

test('runs, queued messages, objects and tokens in the data directory survive a kill', async () => {
  const receiver = await startReceiver();
  using folder = folderWith({
    'stagewire.yaml': {
      workflows: { definitions: { w: manual({ operation: 'ask' }, { operation: 'outside' }, after('tell', 'ask')) } },
      forwarder: webhooks(receiver.url, { ask: {}, tell: { completionMode: 'delivered' } }),
    },
  });
  const inFolder = { cwd: folder.path };
  const connect = () => {
    const { outputs, endpoint } = readStackFile(folder.file('.stagewire'));
    return clientFor(outputs, endpoint);
  };
  let dev = await startDev([], inFolder);
  try {
    expect(Object.keys(dev.ready)).toEqual([
      'apiUrl',
      'endpoints',
      'workflowsQueueUrl',
      'stageQueueUrls',
      'mediaBucket',
    ]);
    expect((await cli(['dev', '--port', '0'], inFolder)).stderr).toContain('is running a stack on');
    const create = [
      'token',
      'create',
      '--organisation',
      'acme',
      '--project',
      'yard',
      '--scope',
      'workflow-runs.update',
      '--json',
    ];
    const { id, token } = JSON.parse((await cli(create, inFolder)).stdout);
    const inputs = { pad: 'x'.repeat(10_000) };
    const runId = await (await connect()).launch('w', { inputs });
    await receiver.first(runId);
    await dev.stop('SIGKILL');

    // A stopped stack's data still answers.
    expect((await cli(['token', 'list'], inFolder)).stdout).toContain(id);
    dev = await startDev([], inFolder);
    const client = await connect();
    expect((await client.callback(runId, 'ask', { result: {} }, { token })).status).toBe(202);
    expect((await receiver.first(runId, 'tell')).invocation.data.inputs).toEqual(inputs);
    expect(JSON.parse((await client.take(dev.ready.stageQueueUrls.outside)).Body).runId).toBe(runId);

    expect((await cli(['token', 'revoke', id], inFolder)).code).toBe(0);
    expect((await client.callback(runId, 'ask', { result: {} }, { token })).body.code).toBe('token_revoked');
  } finally {
    await receiver.stop();
    expect((await dev.stop()).code).toBe(0);
  }
}, 180_000);

describe.concurrent('a mistake in the configuration', () => {
  const typo = 'workflows:\n  stages:\n    a:\n      dispach: always\n';
  const message = 'stagewire.yaml:4: error: workflows.stages.a.dispach is not a known key; did you mean "dispatch"?\n';

  test.each(['dev', 'check'])('stops %s with file, line and cure', async (command) => {
    using folder = folderWith({ 'stagewire.yaml': typo });
    expect(await cli([command], { cwd: folder.path })).toEqual({ code: 1, stdout: '', stderr: message });
  });

  test('stops synth in the same words', async () => {
    using folder = folderWith({ 'stagewire.yaml': typo });
    expect(await startNode([join(ROOT, 'bin/app.ts')], { cwd: folder.path }).finished).toEqual({
      code: 1,
      stdout: '',
      stderr: message,
    });
  });

  test.each([
    ['export const handler = (;', 'a.ts:1: error:'],
    ['export default 1;', 'does not export a handler'],
  ])('in a handler is found by check (%s)', async (code, cause) => {
    using folder = folderWith({ 'stagewire.yaml': { services: { a: { handler: 'a.ts' } } }, 'a.ts': code });
    const { stdout, stderr } = await cli(['check', '--json'], { cwd: folder.path });
    expect(JSON.parse(stdout).valid).toBe(false);
    expect(stderr).toContain(cause);
  });
});

test('the local stack refuses a resource that it does not understand', () => {
  const templates = [{ Resources: { Stream: { Type: 'AWS::Kinesis::Stream' } } }];
  expect(() => readDeployment({ directory: '', templates }, { endpoint: '', apiUrl: '' })).toThrow(
    'AWS::Kinesis::Stream',
  );
});
