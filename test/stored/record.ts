// Records what this version stores, with runs in every state of flight: `node test/stored/record.ts <name>`.
// A recording is never changed afterwards. Every later version must open it, and finish its runs.

import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DynamoDBClient, ScanCommand } from '@aws-sdk/client-dynamodb';
import { ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { pause as pauseDestination } from '../../lib/delivery/control.ts';
import { queueUrls } from '../../lib/platform/outputs.ts';
import { createSecretStore } from '../../lib/platform/secret-writer.ts';
import { OUTPUTS, SECRETS } from '../chaos/world.ts';
import { handOff, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { REFUSAL } from '../support/refusal.ts';
import { startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { storeFeatures } from './features.ts';
import { missingKinds } from './kinds.ts';
import { configFor, FILES, LIMITED } from './platform.ts';

const target = join(import.meta.dirname, 'recordings', process.argv[2] ?? '');
if (!process.argv[2] || existsSync(target)) throw new Error('name a recording that does not exist yet');

const receiver = await startReceiver();
const from = Date.now();
const stack = await startStack(
  configFor(process.argv[2], receiver.url, { retention: { runs: '3650d', blocks: '3650d' } }),
  {
    files: FILES,
    env: SECRETS,
    inMemory: false,
    pace: { minuteMs: 3_600_000, repairAfterMs: 1000 },
  },
);
const paused = new Set();
stack.intercept(({ caller, operation, input }) =>
  caller === 'lambda' && operation === 'ReceiveMessage' && paused.has(input.QueueUrl) ? REFUSAL : undefined,
);
const queues = queueUrls(stack.outputs);
/** Stops these queues' consumers, once their polls under way have ended. */
async function pause(...names) {
  for (const name of names) paused.add(queues[name]);
  await sleep(1500);
}
const features = await storeFeatures(stack, { pause, resume: (name) => paused.delete(queues[name]) });

const runs = {};
const body = (name, workflow, inputs = {}) => handOff({ key: `${name}.mp4`, device: { deviceKey: workflow }, inputs });
const idOf = (name, workflow) => automaticRunId(`${name}.mp4`, 'acme', workflowIdOf(workflow));
async function open(name, workflow, inputs?) {
  await stack.request('POST', '/workflows/runs', { body: body(name, workflow, inputs) });
  runs[name] = idOf(name, workflow);
  if (['own', 'limited', 'pulled'].includes(workflow)) await stack.stage(runs[name], workflow, ({ held }) => held);
  else if (!paused.has(queues.ask)) await stack.stage(runs[name], 'ask', ({ attempts }) => attempts.length > 0);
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
await Promise.all([post('/destinations/own/pause'), pauseDestination(stack.stores, LIMITED, true)]);
await open('heldByTenant', 'own');
await open('heldByOperator', 'limited');
await open('claimed', 'pulled');
await post('/workflows/invocations/claim', { operation: 'pulled' });
await post(`/workflows/runs/${runs.claimed}/stages/pulled/heartbeat`, { progress: 0.5 });
await open('unclaimed', 'pulled');

for (const name of ['eventQueued', 'eventOwed']) await open(name, 'single');
await pause('events');
await answer('eventQueued', 'small');
await until(async () => !(await stack.stores.runs.get({ runId: runs.eventQueued, tenant: TENANT })).events);

await pause('ask', 'inside');
await open('deliveryQueued', 'chain');
await Promise.all([answer('internalQueued', 'large'), answer('replyQueued', 'small')]);
await Promise.all(['internalQueued', 'replyQueued'].map((name) => stack.stage(runs[name], 'inside', 'dispatched')));
await until(() =>
  stack.calls.some(({ input }) => input.QueueUrl === queues.ask && JSON.stringify(input).includes(runs.deliveryQueued)),
);
await pause('workflows', 'runs', 'pumps');
await features.interrupt();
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

const { TableName, DocumentsBucket } = stack.outputs;
const { objects, tokenKeys } = stack.stores;
const messages = [];
for (const QueueUrl of Object.values(queues)) {
  const input = { QueueUrl, MaxNumberOfMessages: 10, MessageSystemAttributeNames: ['All'] };
  for (;;) {
    const { Messages = [] } = await stack.sqs.send(new ReceiveMessageCommand(input));
    if (Messages.length === 0) break;
    const queue = QueueUrl.split('/').at(-1);
    messages.push(...Messages.map(({ Body, Attributes }) => ({ queue, group: Attributes.MessageGroupId, body: Body })));
  }
}
const keys = await objects.list(DocumentsBucket, '');
const stored = {
  recorded: { from, to: Date.now() },
  runs,
  features: features.stored,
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
const missing = missingKinds(stored);
if (missing.length > 0) throw new Error(`the recording lacks: ${missing.join('; ')}`);
mkdirSync(target, { recursive: true });
writeFileSync(join(target, 'stored.json'), `${JSON.stringify(stored, null, 2)}\n`);
cpSync(stack.folder.file('data'), join(target, 'data-dir'), {
  recursive: true,
  filter: (path) => !/(cdk\.out|LOG)$/.test(path),
});
stack.folder.remove();
process.exit();
