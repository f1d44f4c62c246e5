import { DescribeTableCommand, DescribeTimeToLiveCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { expect, test } from 'vitest';
import { createSecretStore } from '../../lib/platform/secret-writer.ts';
import { cli, startNode } from '../support/cli.ts';
import { ROOT } from '../support/files.ts';
import { checkOut, RELEASES } from '../support/release.ts';
import { after, manual, selfService, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { copyData } from './copy-data.ts';
import { LONG, TRUSTED, useMiniStack } from './ministack.ts';

let isDown = true;
/** What the upgrade leaves for the restore. */
let upgraded;
const rig = useMiniStack(({ invocation }) => (isDown && invocation.stage.operation === 'down' ? 503 : 202));

function configFor(url) {
  const forwarder = webhooks(url, { hook: {} }, TRUSTED);
  forwarder.integrations.test.destinations.down = { url, whenDown: 'hold', ...TRUSTED };
  forwarder.bindings.push(
    { operation: 'down', integration: 'test', destination: 'down', completionMode: 'delivered', retryDelays: ['2s'] },
    ...selfService({ pulled: {}, paused: {} }).bindings,
  );
  const flows = ['hook', 'down', 'pulled', 'paused'].map((name) => [
    name,
    manual({ operation: name }, after('flag', name)),
  ]);
  const services = { flag: { handler: `${ROOT}/lib/cli/starter/stages/mark.ts` } };
  return { workflows: { definitions: Object.fromEntries(flows) }, services, forwarder };
}

test("runs that 0.2.0 left open, held and claimed finish under today's deployment", { timeout: 2 * LONG }, async () => {
  using release = checkOut(RELEASES['0.2.0']);
  const context = ['-c', `config=${rig.folder.write('stagewire.yaml', configFor(rig.receiver.url))}`];
  const old = await rig.deploy(release.path, ...context);
  const oldCli = async (command, input?) => {
    const args = [release.file('bin/stagewire.js'), ...command.split(' '), '--stack', 'stagewire'];
    const { code, stdout, stderr } = await startNode(args, { env: rig.env, input }).finished;
    expect(code, stderr).toBe(0);
    return stdout.trim();
  };
  await oldCli('secrets set CA', rig.ca);
  const worker = {
    token: await oldCli('token create --organisation acme --project yard --scope claim --scope update'),
  };
  const claim = async (operation) => {
    const body = { operation, waitSeconds: 1 };
    return (await old.request('POST', '/workflows/invocations/claim', { body, ...worker })).body.claims[0];
  };
  for (const name of ['pulled', 'paused']) {
    const body = { provider: 'pull', heartbeatTimeout: '1h' };
    expect((await old.request('PUT', `/destinations/${name}`, { body })).status).toBe(201);
  }
  await old.request('POST', '/destinations/paused/pause');

  const open = await old.launch('hook');
  await rig.receiver.first(open);
  const claimed = await old.launch('pulled');
  const { dispatchId } = await until(() => claim('pulled'));
  const [unclaimed, paused] = [await old.launch('pulled'), await old.launch('paused')];
  const down = await Promise.all(Array.from({ length: 6 }, () => old.launch('down')));
  await old.stage(unclaimed, 'pulled', ({ held }) => held);
  await old.stage(paused, 'paused', ({ held }) => held);
  for (const runId of down) await old.stage(runId, 'down', ({ held }) => held?.cause === 'down');

  const today = await rig.deploy(ROOT, ...context);
  expect(today.apiUrl).toBe(old.apiUrl);
  isDown = false;
  const answer = async (runId, operation) =>
    expect((await today.callback(runId, operation, { result: {} }, worker)).status).toBe(202);
  await answer(open, 'hook');
  const heartbeat = { body: { dispatchId }, ...worker };
  expect((await today.request('POST', `/workflows/runs/${claimed}/stages/pulled/heartbeat`, heartbeat)).status).toBe(
    200,
  );
  await answer(claimed, 'pulled');
  await today.request('POST', '/destinations/paused/resume');
  for (const [runId, operation] of [
    [unclaimed, 'pulled'],
    [paused, 'paused'],
  ]) {
    expect((await until(() => claim(operation))).invocation.runId).toBe(runId);
    await answer(runId, operation);
  }

  for (const runId of [open, claimed, unclaimed, paused, ...down]) {
    const { stages } = await until(async () => {
      const run = await today.run(runId);
      return run.endedAt && run;
    }, LONG);
    expect(stages.map(({ state }) => state)).toEqual(['resolved', 'resolved']);
  }
  expect(rig.receiver.of(open)).toHaveLength(1);
  upgraded = { today, worker, context };
});

test('over restored data, an open run finishes with an old token and a stored destination', {
  timeout: 2 * LONG,
}, async () => {
  const { today, worker, context } = upgraded;
  const inputs = { classify: { properties: ['x'.repeat(5000)] } };
  const runId = await today.launch('pulled', { inputs });
  await today.stage(runId, 'pulled', ({ held }) => held);
  const restore = await copyData(today);

  // The damage: the objects are deleted, and the stack's own table and keys are of no more use.
  const { objects, runs } = today.stores;
  const damagedAt = new Date().toISOString();
  const keys = await objects.list(restore.documentsBucketName, '');
  for (const key of keys)
    for (const bucket of [restore.documentsBucketName, today.outputs.DocumentsBucket])
      await objects.remove(bucket, key);
  await runs.remove((await runs.withId(runId))[0]);
  for (const name of [today.outputs.TokenKeysSecret, today.outputs.DestinationKeysSecret]) {
    await createSecretStore(name, rig.aws).write(new Map([['k1', 'another key']]));
  }

  const stagewire = async (...args) => {
    const { code, stdout, stderr } = await cli([...args, '--json'], { env: rig.env });
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  };
  await stagewire('restore', 'table', restore.tableName);
  await stagewire('restore', 'table', restore.tableName);
  const [dynamodb, table] = [new DynamoDBClient(rig.aws), { TableName: restore.tableName }];
  expect((await dynamodb.send(new DescribeTableCommand(table))).Table.DeletionProtectionEnabled).toBe(true);
  expect((await dynamodb.send(new DescribeTimeToLiveCommand(table))).TimeToLiveDescription.AttributeName).toBe('ttl');
  expect((await stagewire('restore', 'documents', restore.documentsBucketName, '--to', damagedAt)).restored).toBe(
    keys.length,
  );

  const restored = await rig.deploy(ROOT, ...context, '-c', `restore=${JSON.stringify(restore)}`);
  expect(restored.outputs).toMatchObject({ TableName: restore.tableName, ApiUrl: today.apiUrl });
  // A change decrypts what is stored.
  expect((await restored.request('PATCH', '/destinations/pulled', { body: { heartbeatTimeout: '2h' } })).status).toBe(
    200,
  );
  const claim = { body: { operation: 'pulled', waitSeconds: 1 }, ...worker };
  const { invocation } = await until(
    async () => (await restored.request('POST', '/workflows/invocations/claim', claim)).body.claims[0],
  );
  expect(invocation).toMatchObject({ runId, data: { seen: inputs.classify.properties } });
  expect((await restored.callback(runId, 'pulled', { result: {} }, worker)).status).toBe(202);
  expect((await restored.ended(runId)).stages.map(({ state }) => state)).toEqual(['resolved', 'resolved']);
});
