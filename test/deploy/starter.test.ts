import { mkdirSync } from 'node:fs';
import { CloudFormationClient, ListStacksCommand } from '@aws-sdk/client-cloudformation';
import { EventBridgeClient, PutRuleCommand, PutTargetsCommand } from '@aws-sdk/client-eventbridge';
import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { CreateQueueCommand } from '@aws-sdk/client-sqs';
import { CloudEvent } from 'cloudevents';
import { beforeAll, expect, test } from 'vitest';
import { startNode } from '../support/cli.ts';
import { INSTALL, runnerWith, tarballIn } from '../support/install.ts';
import { until } from '../support/until.ts';
import { LONG, TRUSTED, useMiniStack } from './ministack.ts';

// The starter project of the installed package, deployed as its user would deploy it.

const rig = useMiniStack();
const project = rig.folder.file('project');
const CONTEXT = ['-c', 'namePrefix=test', '-c', 'config=stagewire.yaml,more.yaml'];
let stack;

const npx = (args, input?) =>
  startNode(['--no', '--', ...args], { cwd: project, program: 'npx', env: rig.env, input }).finished;

async function stagewire(command, input?) {
  const { code, stdout, stderr } = await npx(
    ['stagewire', ...command.split(' '), '--stack', 'test-stagewire', '--json'],
    input,
  );
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

const smoke = async (flags) => (await stagewire(`smoke --api-url ${stack.apiUrl} ${flags}`)).passed.join('\n');
const eventsOf = (runId) =>
  rig.receiver.requests.map(({ invocation }) => invocation).filter(({ subject }) => subject === runId);

beforeAll(async () => {
  const run = runnerWith(rig.env);
  mkdirSync(project);
  await run(project, 'npm', ...INSTALL, '--prefix', '.', await tarballIn(rig.folder.path));
  await run(project, 'npx', '--no', '--', 'stagewire', 'init');
  const hook = { url: rig.receiver.url, ...TRUSTED };
  rig.folder.write('project/more.yaml', {
    services: { outside: {} },
    forwarder: { integrations: { customer: { destinations: { analyse: hook, events: hook } } } },
    media: { uploads: [{ pattern: '{organisationId}/{deviceKey}/*.mp4' }] },
    workflows: { definitions: { uploaded: { stages: [{ operation: 'mark' }] } } },
    events: { integration: 'customer', destination: 'events', bus: 'default' },
  });
  stack = await rig.deploy(project, ...CONTEXT);
  await stagewire('secrets set CA', rig.ca);
}, LONG);

test('only the alarms with metric math are left out', () => {
  expect([...stack.printed.matchAll(/Left out the alarm test-stagewire-([\w-]+)/g)].map(([, name]) => name)).toEqual([
    'dead-letters',
    'queue-age',
    'function-errors',
    'api-5xx',
  ]);
});

test('the smoke test passes through a webhook, a handler, an upload and an event', async () => {
  const passed = await smoke('--workflow second-opinion --upload smoke-test/gate/*.mp4');
  expect(passed).toMatch(/mp4 opened a run.*delivered analyse.*analyse is resolved; mark is resolved.*as an event/s);
  const [, runId] = /opened run (\w+)/.exec(passed);
  expect(rig.receiver.of(runId)).toHaveLength(1);
  expect(await until(() => eventsOf(runId)[0])).toMatchObject({ type: 'stagewire.run.ended' });
});

test('it passes through a pulled stage', async () => {
  expect(await smoke('--workflow inspection')).toMatch(/claimed inspect.*inspect is resolved/s);
});

test("the manual's EventBridge rule takes the run that failed", async () => {
  const bridge = new EventBridgeClient(rig.aws);
  const { QueueUrl } = await stack.sqs.send(new CreateQueueCommand({ QueueName: 'failures' }));
  const pattern = {
    source: ['test-stagewire'],
    'detail-type': ['stagewire.run.ended'],
    detail: { data: { state: ['failed'] } },
  };
  await bridge.send(new PutRuleCommand({ Name: 'failures', EventPattern: JSON.stringify(pattern) }));
  const Targets = [{ Id: 'queue', Arn: 'arn:aws:sqs:us-east-1:000000000000:failures' }];
  await bridge.send(new PutTargetsCommand({ Rule: 'failures', Targets }));

  const runId = await stack.launch('second-opinion');
  await stack.request('POST', `/workflows/runs/${runId}/stages/analyse/failure`, { body: { reason: 'no model' } });
  const { detail } = JSON.parse((await stack.take(QueueUrl)).Body);
  const sent = await until(() => eventsOf(runId).find(({ type }) => type === 'stagewire.run.ended'));
  expect([new CloudEvent(detail).validate(), detail]).toEqual([true, sent]);
});

test('tokens are created, listed and revoked, and the key rotates', async () => {
  const { id } = await stagewire('token create --organisation other --scope update');
  expect(await stagewire('token rotate-key')).toEqual({ keyId: 'k2', kept: ['k1'], dropped: [] });
  await stagewire(`token revoke ${id}`);
  expect((await stagewire('token list')).tokens).toContainEqual(expect.objectContaining({ id, state: 'revoked' }));
});

test("secrets go to the stack's secret in Secrets Manager", async () => {
  await stagewire('secrets set FIRST', 'one\n');
  expect(await stagewire('secrets list')).toEqual({ secrets: [{ name: 'CA' }, { name: 'FIRST' }] });
  expect(stack.outputs.SecretsSecret).toMatch(/^test-stagewire\/secrets\/[\w-]{36}$/);
  const read = new GetSecretValueCommand({ SecretId: stack.outputs.SecretsSecret });
  const { SecretString } = await new SecretsManagerClient(rig.aws).send(read);
  expect(JSON.parse(SecretString)).toEqual({ CA: rig.ca.trim(), FIRST: 'one' });
});

test('a dead letter is listed and sent back', async () => {
  // No function consumes this queue, so the message stays in it.
  await stack.stores.queues.deadLetter(
    'test-kcloud-outside-queue.fifo',
    { body: '{"key":"a"}', group: 'a' },
    'on purpose',
  );
  expect((await stagewire('dlq list')).queues).toMatchObject([{ messages: [{ reason: 'on purpose' }] }]);
  await stagewire('dlq redrive');
  expect((await stack.take(stack.stageQueueUrls.outside)).Body).toBe('{"key":"a"}');
});

test("runs are looked for in the deployment's table", async () => {
  expect((await stagewire('runs list --organisation acme --project yard')).runs).toMatchObject([{ state: 'failed' }]);
});

test('a name that no deployment has is said to be so', async () => {
  const { code, stderr } = await npx(['stagewire', 'secrets', 'list', '--stack', 'stagewire']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('no deployment named stagewire')]);
});

test('cdk destroy removes both stacks', { timeout: LONG }, async () => {
  const { code, stderr } = await npx(['cdk', 'destroy', '--all', '--force', ...CONTEXT]);
  expect(code, stderr).toBe(0);
  const { StackSummaries } = await new CloudFormationClient(rig.aws).send(new ListStacksCommand({}));
  const left = StackSummaries.filter(({ StackStatus }) => StackStatus !== 'DELETE_COMPLETE');
  expect(left.map(({ StackName }) => StackName)).toEqual(['CDKToolkit']);
});
