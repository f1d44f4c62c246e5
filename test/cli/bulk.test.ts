import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { cli } from '../support/cli.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, startStack, webhooks } from '../support/stack.ts';

let stack;
let receiver;
beforeAll(async () => {
  receiver = await startReceiver();
  const definitions = {
    old: manual(),
    next: manual(),
    ask: manual({ operation: 'ask' }),
    auto: { triggers: [{ devices: [{ key: 'none' }] }] },
  };
  stack = await startStack({ workflows: { definitions }, forwarder: webhooks(receiver.url, { ask: {} }) });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const argsFor = ({ tenant }, command) => [
  ...['runs', ...command.split(' '), '--data-dir', stack.folder.file('data')],
  ...['--organisation', tenant.organisationId, '--project', tenant.projectId],
];
const runs = (own, command) => cli(argsFor(own, command));
const runsJson = async (own, command) => JSON.parse((await runs(own, `${command} --json`)).stdout);

describe('runs replay', () => {
  test('launches once for each recording, with its inputs, device and time', async () => {
    const own = await stack.newTenant();
    const recording = { key: 'a.mp4', recordingTimestamp: 77, device: { deviceKey: 'dock' }, sourceRef: 'case' };
    const inputs = { id: JSON.rawJSON('12345678901234567890'), pad: 'x'.repeat(5000) };
    await stack.launch('old', { ...recording, inputs: { stale: true } }, own);
    await stack.launch('old', { ...recording, inputs }, own);
    await stack.launch('ask', { key: 'b.mp4' }, own);

    const command = 'replay --from-workflow old --workflow next';
    const planned = await runsJson(own, `${command} --dry-run`);
    expect((await stack.run(planned.launched[0].runId, own)).status).toBe(404);
    const { launched } = await runsJson(own, `${command} --rate 50`);
    expect([launched.length, launched]).toEqual([1, planned.launched]);
    const { body, text } = await stack.request('GET', `/workflows/runs/${launched[0].runId}`, own);
    expect(body).toMatchObject({ ...recording, origin: 'replay', replay: 'replay', workflow: { name: 'next' } });
    expect(text).toContain(`"inputs":${JSON.stringify(inputs)}`);

    expect(await runs(own, 'replay --device dock --workflow next')).toMatchObject({
      stdout: 'Launched 0 runs.\n',
      stderr: expect.stringContaining('Launched earlier: 1'),
    });
    expect((await runsJson(own, `${command} --label v2`)).launched).toHaveLength(1);
  });

  test('stops early when the workflow cannot be launched, and says why', async () => {
    const own = await stack.newTenant();
    await Promise.all(Array.from({ length: 30 }, () => stack.launch('old', {}, own)));
    expect(await runs(own, 'replay --workflow auto')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('add a trigger of type manual'),
      stderr: expect.stringMatching(/Not tried: [1-9]/),
    });
  });
});

describe('runs cancel', () => {
  test('ends every running run that matches, and no other', async () => {
    const own = await stack.newTenant();
    const dock = { device: { deviceKey: 'dock' } };
    const launches = [stack.launch('ask', dock, own), stack.launch('ask', dock, own), stack.launch('ask', {}, own)];
    const runIds = await Promise.all([...launches, stack.launch('old', dock, own)]);
    const states = () => Promise.all(runIds.map(async (runId) => (await stack.run(runId, own)).state));

    expect((await runs(own, 'cancel --device dock --dry-run')).stdout).toContain('Would cancel 2 runs.');
    expect((await runs(own, `cancel ${runIds[0]} --dry-run`)).stdout).toContain('would be cancelled');
    expect(await states()).toEqual(['running', 'running', 'running', 'noResult']);
    expect((await runsJson(own, 'cancel --device dock')).cancelled).toHaveLength(2);
    expect(await states()).toEqual(['cancelled', 'cancelled', 'running', 'noResult']);
  });
});

test.each([
  [['cancel'], 'say which runs'],
  [['cancel', '--since', '1h', '--source-ref', ''], '--source-ref must not be empty'],
  [['retry', '--since', '1h', '--workflow', ''], '--workflow must not be empty'],
  [['cancel', '--state', 'failed'], '--state must be running'],
  [['cancel', 'a'.repeat(24), '--since', '1h'], 'not both'],
  [['replay', '--workflow', 'next'], 'say which runs'],
  [['replay', '--all', '--workflow', 'next', '--rate', '0'], 'Use a number'],
])('runs %j is wrong usage', async (args, message) => {
  expect(await cli(['runs', ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
