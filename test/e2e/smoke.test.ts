import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { cli } from '../support/cli.ts';
import { ROOT } from '../support/files.ts';
import { startReceiver } from '../support/receiver.ts';
import { REFUSAL } from '../support/refusal.ts';
import { manual, selfService, startStack } from '../support/stack.ts';

let stack;
let receiver;
/** What the webhook answers, by the run's organisation. */
const STATUSES = { down: 503, refusing: 410 };

beforeAll(async () => {
  receiver = await startReceiver(({ invocation }) => STATUSES[invocation.tenant.organisationId]);
  const example = readFileSync(join(ROOT, 'stagewire.yaml'), 'utf8');
  const config = parse(example.replace(/url: \S+/, `url: ${receiver.url}`).replace('./examples', `${ROOT}/examples`));
  config.workflows.definitions.own = manual({ operation: 'own' });
  config.forwarder.bindings.push(...selfService({ own: {} }).bindings);
  config.media = { ...config.media, uploads: [{ pattern: '{organisationId}/{deviceKey}/*.mp4' }] };
  config.events = { bus: 'default' };
  stack = await startStack(config);
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const smoke = (...args) => cli(['smoke', '--data-dir', stack.folder.file('data'), ...args]);

test('the smoke test takes the example workflow through both its stages', async () => {
  const { code, stderr } = await smoke();
  expect(stderr).toContain('the run is completed: forwarder is resolved; flag is resolved');
  expect(code).toBe(0);
});

test('it fails, with the cause, when the stage does', async () => {
  const { code, stderr } = await smoke('--organisation', 'refusing');
  expect([code, stderr]).toEqual([1, expect.stringContaining('not delivered: the endpoint answered 410')]);
});

test('a destination that is down fails it, unless that is allowed', async () => {
  const strict = await smoke('--organisation', 'down', '--timeout', '1s');
  expect([strict.code, strict.stderr]).toEqual([1, expect.stringContaining('after 1s, the run is running')]);
  const lenient = await smoke('--organisation', 'down', '--allow-undelivered');
  expect([lenient.code, lenient.stderr]).toEqual([
    0,
    expect.stringContaining('tried forwarder: the endpoint answered 503'),
  ]);
});

test('it stores a destination for a self-service stage, claims its work, and leaves none behind', async () => {
  const { code, stderr } = await smoke('--workflow', 'own');
  expect([code, stderr]).toEqual([0, expect.stringMatching(/claimed own.*in gzip.*own is resolved.*overview/s)]);
  const own = await stack.newTenant({ organisationId: 'smoke-test', projectId: 'smoke-test' });
  expect((await stack.request('GET', '/destinations', own)).body.destinations).toEqual([]);
});

test("it neither routes nor claims the work of a customer's project", async () => {
  const own = await stack.newTenant({ organisationId: 'customer', projectId: 'customer' });
  const args = ['--workflow', 'own', '--organisation', 'customer', '--timeout', '3s'];
  expect((await smoke(...args)).stderr).not.toContain('the tenant stored');
  await stack.request('PUT', '/destinations/own', { ...own, body: { provider: 'pull' } });
  await expect.poll(async () => (await smoke(...args)).stderr).toContain('own is dispatched');
  expect((await stack.request('GET', '/destinations/own', own)).body.health.lastClaimAt).toBeFalsy();
});

test('it sees an upload open a run and an ending become an event, and leaves no object behind', async () => {
  const { code, stderr } = await smoke('--upload', 'smoke-test/gate/*.mp4');
  expect([code, stderr]).toEqual([0, expect.stringMatching(/mp4 opened a run.*queued as an event/s)]);
  expect(await stack.stores.objects.list(stack.outputs.MediaBucket, '')).toEqual([]);
});

test.each([
  ['smoke-test/gate/*.txt', 'has opened no run'],
  ['smoke-test/gate/real.mp4', '--upload needs a *'],
])('an upload to %s fails it', async (key, cause) => {
  const { code, stderr } = await smoke('--upload', key, '--timeout', '1s');
  expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
});

test('an event that cannot be queued fails it', async () => {
  const isEvent = (call) => call.operation.startsWith('SendMessage') && call.input.QueueUrl.includes('events');
  onTestFinished(stack.intercept((call) => (isEvent(call) ? REFUSAL : undefined)));
  const { code, stderr } = await smoke('--timeout', '15s');
  expect([code, stderr]).toEqual([1, expect.stringContaining('the run still owes its events')]);
});
