import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { decodeJwt } from 'jose';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createSecretStore } from '../../lib/platform/secret-writer.ts';
import { OUTPUTS, SECRETS } from '../chaos/world.ts';
import { cli } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { startReceiver } from '../support/receiver.ts';
import { REFUSAL } from '../support/refusal.ts';
import { selfService, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { useFeatures } from './features.ts';
import { missingKinds } from './kinds.ts';
import { configFor, FILES, goOn } from './platform.ts';

const RECORDINGS = join(import.meta.dirname, 'recordings');

async function withStack(name, token, options, use) {
  let stack;
  const started = Promise.withResolvers();
  const receiver = await startReceiver(async ({ invocation: { runId, callback } }) => {
    await started.promise;
    if (callback) await stack.callback(runId, 'ask', OUTPUTS.small('new'), { token });
  });
  try {
    stack = await startStack(configFor(name, receiver.url), {
      files: FILES,
      env: SECRETS,
      pace: { minuteMs: 250, repairAfterMs: 1000 },
      ...options,
    });
    started.resolve();
    await use(stack, receiver);
  } finally {
    await Promise.all([stack?.stop(), receiver.stop()]);
  }
}

const markersOf = async (stack, name, token) =>
  (await stack.request('GET', `/media?key=${name}.mp4`, { token })).body.markers.map(({ name, description }) => [
    name,
    description.length,
  ]);

describe.each(readdirSync(RECORDINGS))('what %s stored', (name) => {
  const text = readFileSync(join(RECORDINGS, name, 'stored.json'), 'utf8');
  const recording = JSON.parse(text);
  const { recorded, runs, token, signingSecret, destinationKeys, features } = recording;

  if (features) test('has every kind of item, object and message', () => expect(missingKinds(recording)).toEqual([]));

  test('opens, and every run in flight finishes', async () => {
    // Only the clock is moved, as if the recording had just been made: its deadlines have long passed.
    // A quota's count belongs to a stretch of the calendar, and stays there.
    const shift = Date.now() - recorded.to;
    const { items, objects, messages, tokenKeys } = JSON.parse(
      text.replace(/(?<![\da-f]|day#|rate#)\d{13}(?![\da-f])/g, (time) =>
        Number(time) >= recorded.from ? Number(time) + shift : time,
      ),
    );
    await withStack(name, token, {}, async (stack, receiver) => {
      const { TableName, DocumentsBucket } = stack.outputs;
      const dynamodb = new DynamoDBClient(stack.aws);
      // The sweeper must not meet a run before the items that go with it.
      const release = stack.intercept((call) => (stack.functionOf(call) === 'sweeper' ? REFUSAL : undefined));
      await stack.stores.tokenKeys.write(new Map(Object.entries(tokenKeys)));
      if (destinationKeys) {
        const store = createSecretStore(stack.outputs.DestinationKeysSecret, stack.aws);
        await store.write(new Map(Object.entries(destinationKeys)));
      }
      for (const [key, body] of Object.entries(objects)) await stack.stores.objects.put(DocumentsBucket, key, body);
      for (const Item of items) await dynamodb.send(new PutItemCommand({ TableName, Item }));
      for (const { queue, ...message } of messages) await stack.stores.queues.send(queue, message);
      release();

      const old = { token };
      expect((await stack.callback(runs.awaitingCallback, 'ask', OUTPUTS.small('new'), old)).status).toBe(202);
      // Before 0.3.0 a marker could start at 1, and the repeat of such an output is still recognised.
      const repeat = OUTPUTS.blocks('completed', features ? undefined : 1);
      expect((await stack.callback(runs.completed, 'ask', repeat, old)).status).toBe(200);
      expect((await stack.request('POST', `/workflows/runs/${runs.failed}/stages/ask/retry`, old)).status).toBe(202);
      if (destinationKeys) await goOn(stack, receiver, { runs, token, signingSecret });
      const ended = {};
      for (const [run, runId] of Object.entries(runs)) ended[run] = await stack.ended(runId, old);

      expect(Object.entries(ended).filter(([, { state }]) => state !== 'completed')).toEqual([]);
      expect(ended.resultUnrouted).toMatchObject({
        inputs: { pad: 'x'.repeat(3000) },
        results: { ask: { stamp: 'resultUnrouted' }, tell: { delivered: true } },
      });
      expect(ended.internalQueued.results).toEqual({
        ask: OUTPUTS.large('internalQueued').result,
        inside: { saw: ['ask'] },
      });
      expect(ended.failed.stages[0].attempts.map(({ round }) => round)).toContain(1);
      for (const run of ['completed', 'blocksUnstored'])
        expect(await markersOf(stack, run, token)).toEqual([[run, 9000]]);
      expect((await stack.request('GET', '/workflows/runs', old)).body.runs).toHaveLength(Object.keys(runs).length);
      if (features) await useFeatures(stack, receiver, { ...features, tokenKeys, shift });
    });
  });

  test('a data directory gets the key for stored destinations, and keeps its tokens listed', async () => {
    using folder = folderWith();
    cpSync(join(RECORDINGS, name, 'data-dir'), folder.path, { recursive: true });
    const receiver = await startReceiver();
    onTestFinished(receiver.stop);
    const config = configFor(name, receiver.url);
    config.forwarder.bindings.push(...selfService({ added: {} }).bindings);
    const changes = [
      ['PUT', { provider: 'webhook', url: 'https://hooks.test/' }, 201],
      ['PATCH', { timeout: '5s' }, 200],
    ];
    // The second start has to decrypt what the first stored.
    for (const [method, body, status] of changes) {
      const stack = await startStack(config, {
        files: FILES,
        env: SECRETS,
        dataDir: folder.path,
        inMemory: false,
      });
      try {
        expect((await stack.request(method, '/destinations/added', { body })).status).toBe(status);
        // A change has to decrypt what the release stored.
        const patch = () => stack.request('PATCH', '/destinations/own', { body: { rateLimit: 1 } });
        if (destinationKeys) expect((await patch()).status).toBe(200);
        const { tokens } = (await stack.request('GET', '/tokens', await stack.issueOperator())).body;
        expect(tokens.map(({ id }) => id)).toContain(decodeJwt(token).jti);
      } finally {
        await stack.stop();
      }
    }
  });

  test('opens as a local data directory, whose markers `migrate` makes searchable', async () => {
    using folder = folderWith();
    cpSync(join(RECORDINGS, name, 'data-dir'), folder.path, { recursive: true });
    await withStack(name, token, { dataDir: folder.path, inMemory: false }, async (stack) => {
      // Accepted results are routed however late it is; a stage that was open may have timed out since.
      for (const run of ['completed', 'blocksUnstored']) {
        expect(await stack.ended(runs[run], { token })).toMatchObject({
          state: 'completed',
          inputs: { pad: 'x'.repeat(3000) },
        });
        expect(await markersOf(stack, run, token)).toEqual([[run, 9000]]);
      }

      const migrate = async (...args) => (await cli(['migrate', '--data-dir', folder.path, ...args])).stdout;
      const found = async () => (await stack.request('GET', '/markers?name=completed', { token })).body.markers;
      if (!features) {
        const markers = name === '0.1.0' ? '1 marker' : '0 markers';
        expect(await migrate('--dry-run')).toMatch(
          new RegExp(`^Would make ${markers} searchable, and 1 run with a failure`),
        );
        if (name === '0.1.0') expect(await found()).toEqual([]);
        expect(await migrate()).toContain(`Made ${markers} searchable`);
      }
      const failed = await stack.stores.runs.withId(runs.failed);
      await until(() => stack.stores.setbacks.hasAll(failed[0], [failed[0].stages[0]]));
      expect(await migrate()).toBe('The stored data is up to date.\n');
      expect(await found()).toMatchObject([{ name: 'completed', mediaKeys: ['completed.mp4'] }]);
    });
  });
});
