import pLimit from 'p-limit';
import { expect, onTestFinished, test } from 'vitest';
import { cli, startCli } from '../support/cli.ts';
import { manual, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

test('a replay of 1,000 recordings, killed half-way and started again, launches each once', {
  timeout: 300_000,
}, async () => {
  const stack = await startStack({ workflows: { definitions: { old: manual(), next: manual() } } });
  onTestFinished(stack.stop);
  const own = await stack.newTenant();
  const keys = Array.from({ length: 1000 }, (_, index) => `${index}.mp4`);
  await pLimit(20).map(keys, (key) => stack.launch('old', { key, inputs: {} }, own));
  const opened = [];
  stack.local.cloud.endpoint.observe(({ operation, input }, status) => {
    if (operation === 'PutItem' && status === 200 && input.Item.workflowId) opened.push(JSON.parse(input.Item.head.S));
  });

  // The filter also matches the runs that the replay itself opens.
  const args = [
    ...'runs replay --since 1h --workflow next --json --data-dir'.split(' '),
    stack.folder.file('data'),
    ...['--organisation', own.tenant.organisationId, '--project', own.tenant.projectId],
  ];
  const first = startCli(args);
  await until(() => opened.length >= 500, 120_000);
  await first.stop('SIGKILL');
  const { launched, earlier } = JSON.parse((await cli(args)).stdout);
  expect([earlier.length >= 500, launched.length > 0, earlier.length + launched.length]).toEqual([true, true, 1000]);
  expect(opened.map(({ key }) => key).sort()).toEqual(keys.sort());
});
