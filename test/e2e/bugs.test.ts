import { readFileSync } from 'node:fs';
import { DynamoDBClient, UpdateItemCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { runKey } from '../../lib/runs/item.ts';
import { TENANT } from '../support/client.ts';
import { sqsRecord } from '../support/events.ts';
import { manual, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

const HANDLER = `import { defineStage } from 'stagewire/stage';
export const handler = defineStage((run, { attempt }) => {
  if (run.inputs.quota) throw { code: 'QUOTA', message: 'no credits left' };
  if (attempt < 3) throw new Error('attempt ' + attempt);
  return { result: { attempt, size: run.inputs.padding?.length } };
});`;

let stack;
beforeAll(async () => {
  const config = {
    workflows: { definitions: { own: manual({ operation: 'own' }), idle: manual({ operation: 'idle' }) } },
    services: { own: { handler: './own.ts' } },
  };
  stack = await startStack(config, { files: { 'own.ts': HANDLER } });
});
afterAll(() => stack?.stop());

const lineWith = async (...words) =>
  JSON.parse(await until(() => stack.logs.find((line) => words.every((word) => line.includes(word)))));

test("a TypeError is a 500, and a log line with the request's id and a stack in the source", async () => {
  const runId = await stack.launch('idle');
  await stack.stage(runId, 'idle', 'dispatched');
  const { pk, sk } = runKey({ runId, tenant: TENANT });
  await new DynamoDBClient(stack.aws).send(
    new UpdateItemCommand({
      TableName: stack.outputs.TableName,
      Key: { pk: { S: pk }, sk: { S: sk } },
      UpdateExpression: 'SET s0 = :broken',
      ExpressionAttributeValues: { ':broken': { S: 'null' } },
    }),
  );
  const { status, body } = await stack.request('GET', `/workflows/runs/${runId}`);
  expect([status, body.code]).toEqual([500, 'internal_error']);
  const line = await lineWith('request failed', 'TypeError');
  expect(body.detail).toContain(line.requestId);
  const [, file, number, column] = /\b(lib\/[\w/-]+\.ts):(\d+):(\d+)/.exec(line.stack);
  const [, property] = /'(\w+)'/.exec(line.error);
  expect(
    readFileSync(file, 'utf8')
      .split('\n')
      [number - 1].slice(column - 1),
  ).toContain(property);
});

test.concurrent("throttled receives spend none of a handler's attempts", async () => {
  const runId = 'a'.repeat(24);
  const { queueArn, functionId } = stack.live.deployment.mappings.find(({ queueUrl }) => queueUrl.includes('-own-'));
  const record = sqsRecord(queueArn, {
    operation: 'own',
    runId,
    workflowId: 'w',
    user: TENANT,
    inputs: {},
    results: {},
  });
  record.attributes.ApproximateReceiveCount = '9';
  await stack.live.functions.invoke(functionId, { Records: [record] });
  expect(await lineWith(runId, 'attempt 1')).toMatchObject({ attempt: 1, stack: expect.stringContaining('own.ts:4:') });
  expect(await lineWith(runId, 'attempt 2')).toMatchObject({ attempt: 2 });
});

test.concurrent('a dispatch that is too large for SQS is tried again too', async () => {
  const { results } = await stack.ended(await stack.launch('own', { inputs: { padding: 'x'.repeat(1_047_000) } }));
  expect(results.own).toEqual({ attempt: 3, size: 1_047_000 });
});

test.concurrent('what a handler throws is its reason, also when that is no Error', async () => {
  const { stages } = await stack.ended(await stack.launch('own', { inputs: { quota: true } }));
  expect(stages[0].reason).toMatch(/QUOTA.*no credits left/);
});
