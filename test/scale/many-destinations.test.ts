import { createServer } from 'node:http';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { writeBundle } from '../../lib/cdk/bundle.ts';
import { putDestination } from '../../lib/destinations/settings/manage.ts';
import { allStored } from '../../lib/destinations/stored.ts';
import { close, listen } from '../../lib/local/http.ts';
import { createSecretReader } from '../../lib/platform/secrets.ts';
import { startNode } from '../support/cli.ts';
import { ROOT } from '../support/files.ts';
import { nthTenant } from '../support/many-destinations.ts';
import { isByTheClock } from '../support/sent.ts';
import { manual, selfService, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

const MANY = 10_000;
const server = createServer((request, response) => request.resume().on('end', () => response.writeHead(202).end()));
let stack;
let url;

beforeAll(async () => {
  url = await listen(server, 0);
  const forwarder = webhooks(url, { filed: { completionMode: 'delivered' } });
  forwarder.bindings.push(...selfService({ stored: { completionMode: 'delivered' } }).bindings);
  const definitions = { filed: manual({ operation: 'filed' }), stored: manual({ operation: 'stored' }) };
  stack = await startStack(
    { workflows: { definitions }, forwarder },
    { pace: { minuteMs: 60_000, secretMaxAgeMs: 600_000 } },
  );
});
afterAll(() => Promise.all([stack?.stop(), close(server)]));

async function store(from, to) {
  const destinationKey = createSecretReader(stack.outputs.DestinationKeysSecret, stack.aws);
  // None of them exists yet, so reading each first would only double the time that this takes.
  const destinations = { ...stack.stores.destinations, get: async () => [] };
  const headcount = { admit: async () => true };
  await pLimit(10).map(Array(to - from).keys(), async (offset) => {
    const address = { tenant: nthTenant(from + offset), operation: 'stored' };
    const { listing } = await putDestination(
      { destinations, headcount, destinationKey, allowLoopback: true },
      address,
      {
        provider: 'webhook',
        url,
      },
    );
    await stack.stores.states.begin(listing);
  });
}

/** The calls that the functions make for one run. */
async function callsOf(workflow, index) {
  const who = await stack.newTenant(nthTenant(index));
  stack.calls.length = 0;
  const runId = await stack.launch(workflow, {}, who);
  await until(async () => (await stack.stores.runs.get({ ...who, runId })).state === 'completed');
  // A destination's health is read and written by the clock too.
  return stack.calls
    .filter((call) => !isByTheClock(call) && call.input.Key?.sk.S !== 'state')
    .map((call) => `${stack.functionOf(call)} ${call.operation}`)
    .sort();
}

/** Caches are refreshed with time and not with runs, so the cheapest of a few runs is the warm one. */
async function fewestCalls(workflow, indexes) {
  const runs = [];
  for (const index of indexes) runs.push(await callsOf(workflow, index));
  return runs.sort((a, b) => a.length - b.length)[0];
}

test('10,000 destinations cost a delivery no more calls than ten, and little memory', {
  timeout: 600_000,
}, async () => {
  await store(0, 10);
  expect((await fewestCalls('stored', [0, 0, 0, 0])).length).toBeLessThanOrEqual(
    (await fewestCalls('filed', [0, 0, 0])).length,
  );
  const amongTen = await fewestCalls('stored', [1, 2, 3]);
  await store(10, MANY);
  expect(await fewestCalls('stored', [11, 5000, 9999])).toEqual(amongTen);
  expect(await Array.fromAsync(allStored(stack.stores.destinations))).toHaveLength(MANY);

  const job = JSON.stringify({ outputs: stack.outputs, aws: stack.aws, count: MANY });
  // Bundled as a function is, with a heap that fits one of 256 MB.
  const heap = ['--max-old-space-size=230', '--max-semi-space-size=12'];
  writeBundle(stack.folder.path, { entry: join(ROOT, 'test/support/many-destinations.ts') });
  const program = `import('./index.mjs').then(({ handler }) => handler(${job}))`;
  const { stdout, stderr } = await startNode([...heap, '-e', program], { cwd: stack.folder.path }).finished;
  expect(JSON.parse(stdout || '{}').delivered, stderr).toBe(MANY);
  expect(JSON.parse(stdout).peakMb).toBeLessThan(256);
});
