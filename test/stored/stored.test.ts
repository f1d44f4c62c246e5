import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { decodeJwt } from 'jose';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createSecretStore } from '../../lib/platform/secret-writer.ts';
import { HANDLER, OUTPUTS, SECRETS } from '../chaos/world.ts';
import { cli } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { startReceiver } from '../support/receiver.ts';
import { selfService, startStack } from '../support/stack.ts';
import { configFor, goOn } from './platform.ts';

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
      files: { 'inside.ts': HANDLER },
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
  const { recorded, runs, token, signingSecret, destinationKeys } = JSON.parse(text);

  test('opens, and every run in flight finishes', async () => {
    // Only the clock is moved, as if the recording had just been made: its deadlines have long passed.
    const shift = Date.now() - recorded.to;
    const { items, objects, messages, tokenKeys } = JSON.parse(
      text.replace(/(?<![\da-f])\d{13}(?![\da-f])/g, (time) =>
        Number(time) >= recorded.from ? Number(time) + shift : time,
      ),
    );
    await withStack(name, token, {}, async (stack, receiver) => {
      const { TableName, DocumentsBucket } = stack.outputs;
      const dynamodb = new DynamoDBClient(stack.aws);
      await stack.stores.tokenKeys.write(new Map(Object.entries(tokenKeys)));
      if (destinationKeys) {
        const store = createSecretStore(stack.outputs.DestinationKeysSecret, stack.aws);
        await store.write(new Map(Object.entries(destinationKeys)));
      }
      for (const [key, body] of Object.entries(objects)) await stack.stores.objects.put(DocumentsBucket, key, body);
      for (const Item of items) await dynamodb.send(new PutItemCommand({ TableName, Item }));
      for (const { queue, ...message } of messages) await stack.stores.queues.send(queue, message);

      const old = { token };
      expect((await stack.callback(runs.awaitingCallback, 'ask', OUTPUTS.small('new'), old)).status).toBe(202);
      expect((await stack.callback(runs.completed, 'ask', OUTPUTS.blocks('completed'), old)).status).toBe(200);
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
        files: { 'inside.ts': HANDLER },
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
      if (name === '0.1.0') {
        expect([await migrate('--dry-run'), await found()]).toEqual(['Would make 1 marker searchable.\n', []]);
        expect(await migrate()).toBe('Made 1 marker searchable.\n');
      }
      expect(await migrate()).toBe('The stored data is up to date.\n');
      expect(await found()).toMatchObject([{ name: 'completed', mediaKeys: ['completed.mp4'] }]);
    });
  });
});
