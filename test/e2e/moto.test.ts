import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { CloudFormationClient, DescribeStacksCommand, ListStacksCommand } from '@aws-sdk/client-cloudformation';
import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connectTo } from '../../lib/operator/connection.ts';
import { stageQueueUrls } from '../../lib/platform/outputs.ts';
import { createSqsClient } from '../../lib/platform/queues.ts';
import { cli, startNode } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { findProgram, freePorts } from '../support/programs.ts';
import { until } from '../support/until.ts';

const programs = findProgram('moto_server', 'install it with `pip install "moto[server]"`, or from conda-forge');

// moto takes the templates and runs no function, so this covers deploying and the operator's commands.
describe.skipIf(!programs)('a deployment to moto', () => {
  let folder;
  let moto;
  let aws;
  let env;
  let outputs;

  async function succeeds(finished) {
    const { code, stdout, stderr } = await finished;
    expect(code, stderr).toBe(0);
    return stdout;
  }
  const stagewire = async (command, input?) =>
    JSON.parse(await succeeds(cli([...command.split(' '), '--stack', 'test-stagewire', '--json'], { env, input })));

  beforeAll(async () => {
    folder = folderWith({ 'outside.yaml': { services: { outside: {} } } });
    const [port] = await freePorts(1);
    const endpoint = `http://localhost:${port}`;
    moto = spawn(join(programs, 'moto_server'), ['--host', '127.0.0.1', '--port', String(port)], {
      env: { ...process.env, MOTO_IAM_LOAD_MANAGED_POLICIES: 'true' },
      stdio: 'ignore',
    });
    aws = { endpoint };
    env = { AWS_ENDPOINT_URL: endpoint, AWS_ENDPOINT_URL_S3: endpoint };
    await until(() => fetch(`${endpoint}/moto-api/`).catch(() => false));

    // The script runs the real `cdk bootstrap` and `cdk deploy`. moto fails on the REST API that it would ask for.
    const context = ['apiType=http', 'namePrefix=test', `config=stagewire.yaml,${folder.file('outside.yaml')}`];
    const args = [...context.flatMap((pair) => ['-c', pair]), '--output', folder.file('out')];
    const emulator = { LOCALSTACK_ENDPOINT: endpoint, LOCALSTACK_S3_ENDPOINT: endpoint };
    await succeeds(startNode(['scripts/localstack-deploy.ts', ...args], { env: emulator }).finished);
    const described = new DescribeStacksCommand({ StackName: 'test-stagewire-service' });
    const { Stacks } = await new CloudFormationClient(aws).send(described);
    outputs = Object.fromEntries(Stacks[0].Outputs.map(({ OutputKey, OutputValue }) => [OutputKey, OutputValue]));
  }, 400_000);
  afterAll(() => {
    moto?.kill();
    folder?.remove();
  });

  test('tokens are created, listed and revoked, and the key rotates', async () => {
    const { id } = await stagewire('token create --organisation acme --scope update');
    expect(await stagewire('token rotate-key')).toEqual({ keyId: 'k2', kept: ['k1'], dropped: [] });
    await stagewire(`token revoke ${id}`);
    expect((await stagewire('token list')).tokens).toMatchObject([{ id, state: 'revoked' }]);
  });

  test("secrets go to the stack's secret in Secrets Manager", async () => {
    await stagewire('secrets set FIRST', 'one\n');
    await stagewire('secrets set SECOND', 'two');
    expect(await stagewire('secrets list')).toEqual({ secrets: [{ name: 'FIRST' }, { name: 'SECOND' }] });
    expect(outputs.SecretsSecret).toMatch(/^test-stagewire\/secrets\/[\w-]{36}$/);
    const read = new GetSecretValueCommand({ SecretId: outputs.SecretsSecret });
    const { SecretString } = await new SecretsManagerClient(aws).send(read);
    expect(JSON.parse(SecretString)).toEqual({ FIRST: 'one', SECOND: 'two' });
  });

  test('a dead letter is listed and sent back', async () => {
    const { queues } = connectTo(outputs, aws);
    // No function consumes this queue, so the message stays in it.
    const QueueUrl = stageQueueUrls(outputs).outside;
    await queues.deadLetter('test-kcloud-outside-queue.fifo', { body: '{"key":"a"}', group: 'a' }, 'on purpose');
    expect((await stagewire('dlq list')).queues).toMatchObject([{ messages: [{ reason: 'on purpose' }] }]);
    await stagewire('dlq redrive');
    const receive = new ReceiveMessageCommand({ QueueUrl });
    expect((await createSqsClient(aws).send(receive)).Messages).toMatchObject([{ Body: '{"key":"a"}' }]);
  });

  test("runs are looked for in the deployment's table", async () => {
    expect(await stagewire('runs list --organisation acme')).toEqual({ runs: [], more: false });
  });

  test('a name that no deployment has is said to be so', async () => {
    const { code, stderr } = await cli(['secrets', 'list', '--stack', 'stagewire'], { env });
    expect([code, stderr]).toEqual([1, expect.stringContaining('no deployment named stagewire')]);
  });

  test('cdk destroy removes both stacks', { timeout: 180_000 }, async () => {
    const destroy = ['node_modules/aws-cdk/bin/cdk', 'destroy', '--all', '--force', '--app', folder.file('out')];
    await succeeds(startNode(destroy, { env }).finished);
    const { StackSummaries } = await new CloudFormationClient(aws).send(new ListStacksCommand({}));
    const left = StackSummaries.filter(({ StackStatus }) => StackStatus !== 'DELETE_COMPLETE');
    expect(left.map(({ StackName }) => StackName)).toEqual(['CDKToolkit']);
  });
});
