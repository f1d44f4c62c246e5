// Records what this version stores, with runs in every state of flight: `node test/stored/record.ts <name>`.
// A recording is never changed afterwards. Every later version must open it, and finish its runs.

import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DynamoDBClient, ScanCommand } from '@aws-sdk/client-dynamodb';
import { ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { pause as pauseDestination } from '../../lib/destinations/health.ts';
import { createSecretStore } from '../../lib/platform/secret-writer.ts';
import { HANDLER, OUTPUTS, SECRETS } from '../chaos/world.ts';
import { handOff, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { REFUSAL } from '../support/refusal.ts';
import { startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { configFor, LIMITED } from './platform.ts';

const target = join(import.meta.dirname, 'recordings', process.argv[2] ?? '');
if (!process.argv[2] || existsSync(target)) throw new Error('name a recording that does not exist yet');

const receiver = await startReceiver();
const from = Date.now();
const stack = await startStack(configFor(process.argv[2], receiver.url, { retention: '3650d' }), {
  files: { 'inside.ts': HANDLER },
  env: SECRETS,
  inMemory: false,
  pace: { minuteMs: 3_600_000, repairAfterMs: 1000 },
});
const paused = new Set();
stack.intercept(({ caller, operation, input }) =>
  caller === 'lambda' && operation === 'ReceiveMessage' && paused.has(input.QueueUrl) ? REFUSAL : undefined,
);
/** Stops a queue's consumer, once its poll under way has ended. */
const pause = (queueUrl) => paused.add(queueUrl) && sleep(1500);

const runs = {};
const body = (name, workflow, inputs = {}) => handOff({ key: `${name}.mp4`, device: { deviceKey: workflow }, inputs });
const idOf = (name, workflow) => automaticRunId(`${name}.mp4`, 'acme', workflowIdOf(workflow));
async function open(name, workflow, inputs?) {
  await stack.request('POST', '/workflows/runs', { body: body(name, workflow, inputs) });
  runs[name] = idOf(name, workflow);
  if (['own', 'limited', 'pulled'].includes(workflow)) await stack.stage(runs[name], workflow, ({ held }) => held);
  else if (!paused.has(stack.stageQueueUrls.ask))
    await stack.stage(runs[name], 'ask', ({ attempts }) => attempts.length > 0);
}
const answer = (name, output) => stack.callback(runs[name], 'ask', OUTPUTS[output](name));

for (const name of ['completed', 'awaitingCallback', 'resultUnrouted', 'blocksUnstored'])
  await open(name, 'chain', { pad: 'x'.repeat(3000) });
for (const name of ['internalQueued', 'replyQueued']) await open(name, 'inside');
await open('failed', 'single');
await answer('completed', 'blocks');
await stack.request('POST', `/workflows/runs/${runs.failed}/stages/ask/failure`, { body: { reason: 'gave up' } });
await stack.ended(runs.completed);

const post = async (path, body?) => (await stack.request('POST', path, { body })).body;
const own = { provider: 'webhook', url: receiver.url, timeout: '7s' };
const { signingSecret } = (await stack.request('PUT', '/destinations/own', { body: own })).body;
await Promise.all([post('/destinations/own/pause'), pauseDestination(stack.stores, LIMITED)]);
await open('heldByTenant', 'own');
await open('heldByOperator', 'limited');
await open('claimed', 'pulled');
await post('/workflows/invocations/claim', { operation: 'pulled' });
await post(`/workflows/runs/${runs.claimed}/stages/pulled/heartbeat`, { progress: 0.5 });
await open('unclaimed', 'pulled');

const eventsQueueUrl = stack.outputs.WorkflowsQueueUrl.replace(/[^/]+$/, stack.outputs.EventsQueue);
for (const name of ['eventQueued', 'eventOwed']) await open(name, 'single');
await pause(eventsQueueUrl);
await answer('eventQueued', 'small');
await until(async () => !(await stack.stores.runs.get({ runId: runs.eventQueued, tenant: TENANT })).events);

await Promise.all([pause(stack.stageQueueUrls.ask), pause(stack.stageQueueUrls.inside)]);
await open('deliveryQueued', 'chain');
await Promise.all([answer('internalQueued', 'large'), answer('replyQueued', 'small')]);
await Promise.all(['internalQueued', 'replyQueued'].map((name) => stack.stage(runs[name], 'inside', 'dispatched')));
await pause(stack.outputs.WorkflowsQueueUrl);
await stack.enqueue({
  operation: 'inside',
  runId: runs.replyQueued,
  user: handOff().user,
  results: { inside: { n: 1 } },
});
await answer('resultUnrouted', 'small');
await answer('blocksUnstored', 'blocks');
await stack.enqueue(body('handOffQueued', 'chain'));
runs.handOffQueued = idOf('handOffQueued', 'chain');
stack.intercept((call) => (call.operation.startsWith('SendMessage') ? REFUSAL : undefined));
await open('dispatchUnsent', 'chain');
await answer('eventOwed', 'small');

const { TableName, DocumentsBucket, WorkflowsQueueUrl } = stack.outputs;
const { objects, tokenKeys } = stack.stores;
const messages = [];
for (const QueueUrl of [WorkflowsQueueUrl, eventsQueueUrl, ...Object.values(stack.stageQueueUrls)]) {
  const { Messages = [] } = await stack.sqs.send(
    new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10, MessageSystemAttributeNames: ['All'] }),
  );
  messages.push(
    ...Messages.map(({ Body, Attributes }) => ({
      queue: QueueUrl.split('/').at(-1),
      group: Attributes.MessageGroupId,
      body: Body,
    })),
  );
}
const keys = await objects.list(DocumentsBucket, '');
const stored = {
  recorded: { from, to: Date.now() },
  runs,
  token: stack.token,
  tokenKeys: Object.fromEntries(await tokenKeys.read()),
  signingSecret,
  destinationKeys: Object.fromEntries(await createSecretStore(stack.outputs.DestinationKeysSecret, stack.aws).read()),
  items: (await new DynamoDBClient(stack.aws).send(new ScanCommand({ TableName }))).Items,
  objects: Object.fromEntries(
    await Promise.all(keys.map(async (key) => [key, await objects.get(DocumentsBucket, key)])),
  ),
  messages,
};

await Promise.all([stack.local.stop(), receiver.stop()]);
mkdirSync(target, { recursive: true });
writeFileSync(join(target, 'stored.json'), `${JSON.stringify(stored, null, 2)}\n`);
cpSync(stack.folder.file('data'), join(target, 'data-dir'), {
  recursive: true,
  filter: (path) => !/(cdk\.out|LOG)$/.test(path),
});
stack.folder.remove();
process.exit();
