import { existsSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { cli } from '../support/cli.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

let stack;
let receiver;

/** One handler that does what the hand-off's `inputs.<operation>` says. */
const SCRIPTED = `
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineStage } from 'stagewire/stage';
import { label } from 'labels';
const read = (path) => readFileSync(path, 'utf8');
export const handler = defineStage(async (run, context) => {
  const { put = [], get, secret, copy, shipped, exit } = run.inputs[run.operation] ?? {};
  if (exit) await new Promise(() => setTimeout(() => { throw new Error('the decoder broke'); }));
  for (const name of put) await context.putArtifact(name, Buffer.from('<script>' + (run.origin === 'replay')));
  const path = copy && (await context.recording());
  return { result: {
    ...(copy && { path, text: read(path), streamed: await (await fetch(await context.recordingUrl())).text() }),
    ...(shipped && { label: label(), model: read(join(import.meta.dirname, 'model/a.txt')), said: String(execFileSync('greet')) }),
    got: get && read(await context.artifact(get)),
    secret: secret && (await context.secret(secret)),
  } };
}, { attempts: 1 });`;

const files = {
  'scripted.ts': SCRIPTED,
  'broken.ts': "throw new Error('no such model');\nexport const handler = () => undefined;",
  'model/a.txt': 'weights',
  'bin/greet': '#!/bin/sh\nprintf hello',
  'node_modules/labels/package.json': { name: 'labels', main: 'lib/index.js' },
  'node_modules/labels/labels.txt': 'person',
  'node_modules/labels/lib/index.js': `const text = require('fs').readFileSync(__dirname + '/../labels.txt', 'utf8');\nexports.label = () => text;`,
};

beforeAll(async () => {
  receiver = await startReceiver();
  const fields = { picture: { artifact: 'make/frame.jpg', required: true }, none: { artifact: 'make/other.jpg' } };
  stack = await startStack(
    {
      workflows: {
        definitions: {
          make: manual({ operation: 'make' }),
          use: manual({ operation: 'make' }, after('use', 'make')),
          tell: manual({ operation: 'make' }, after('tell', 'make')),
          broken: manual({ operation: 'broken' }),
        },
      },
      services: {
        make: { handler: './scripted.ts', files: ['./model', 'bin/greet'], secrets: ['FROM_ENV', 'STORED'] },
        use: { handler: './scripted.ts' },
        broken: { handler: './broken.ts' },
      },
      forwarder: webhooks(receiver.url, { tell: { completionMode: 'delivered', fields } }),
    },
    { files, env: { FROM_ENV: 'one' } },
  );
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const ended = async (workflow, inputs, rest = {}) => stack.ended(await stack.launch(workflow, { inputs, ...rest }));
const reasonOf = async (workflow, inputs) => (await ended(workflow, inputs)).stages.at(-1).reason;
const stagewire = (args, options?) => cli([...args, '--data-dir', stack.folder.file('data')], options);
const urlOf = (key, artifact, options?) => stack.request('GET', `/media/url?key=${key}&artifact=${artifact}`, options);
const listed = async (key) => (await stack.request('GET', `/media?key=${key}`)).body.artifacts;
const objects = () => stack.stores.objects.list(stack.outputs.DocumentsBucket, 'blocks/');

describe('a handler', () => {
  test('that uses no tool only sends its reply', async () => {
    await ended('make', {});
    const calls = stack.calls.filter((call) => stack.functionOf(call) === 'stage make');
    expect(calls.map(({ operation }) => operation)).toEqual(['SendMessage']);
  });

  test('reads its recording from a copy, which is removed afterwards, and from a URL', async () => {
    const key = 'yard/-i $(x).mp4';
    await stack.stores.objects.put(stack.outputs.MediaBucket, key, 'frames');
    const { make } = (await ended('make', { make: { copy: true } }, { key })).results;
    expect(make).toEqual({ path: expect.stringMatching(/recording\.mp4$/), text: 'frames', streamed: 'frames' });
    expect(existsSync(make.path)).toBe(false);
    expect(await reasonOf('make', { make: { copy: true } })).toContain('has no readable recording');
  });

  test("finds its files and programs, and a package finds that package's own", async () => {
    expect((await ended('make', { make: { shipped: true } })).results.make).toEqual({
      label: 'person',
      model: 'weights',
      said: 'hello',
    });
  });

  test('reads the secrets that its service names, and no others', async () => {
    const secret = async (name) => (await ended('make', { make: { secret: name } })).results.make?.secret;
    expect(await secret('FROM_ENV')).toBe('one');
    expect(await reasonOf('make', { make: { secret: 'STORED' } })).toContain('stagewire secrets set STORED');
    await stagewire(['secrets', 'set', '--from', '-'], { input: 'STORED=two\nOTHER=three' });
    expect(await until(() => secret('STORED'))).toBe('two');
    expect(await reasonOf('use', { use: { secret: 'STORED' } })).toContain("not one of this service's secrets");
    const shared = stack.local.cloud.secrets.answer('GetSecretValue', { SecretId: stack.outputs.SecretsSecret });
    expect(JSON.parse(shared.SecretString)).toEqual({ OTHER: 'three' });
    await stagewire(['secrets', 'remove', 'STORED']);
    expect((await stagewire(['secrets', 'list'])).stdout).toBe('FROM_ENV\nOTHER\n');
  });

  test.concurrent.each([
    ['cannot be loaded', 'broken', {}, 'the handler could not be loaded: no such model'],
    ['keeps crashing', 'use', { use: { exit: true } }, /keeps crashing: .*the decoder broke/],
  ])('that %s fails its stage with the cause', async (_name, workflow, inputs, reason) => {
    expect(await reasonOf(workflow, inputs)).toMatch(reason);
  });
});

describe('an artifact', () => {
  test('reaches a later stage, and a missing one fails it', async () => {
    const inputs = { make: { put: ['frame.jpg'] }, use: { get: 'make/frame.jpg' } };
    expect((await ended('use', inputs)).results.use).toEqual({ got: '<script>false' });
    expect(await reasonOf('use', { use: inputs.use })).toContain('this run has no artifact "make/frame.jpg"');
  });

  test('reaches a customer as a signed URL', async () => {
    const { runId } = await ended('tell', { make: { put: ['frame.jpg'] } });
    const { data } = receiver.of(runId)[0].invocation;
    expect([Object.keys(data), await (await fetch(data.picture)).text()]).toEqual([['picture'], '<script>false']);
    expect(await reasonOf('tell', {})).toContain('the required field "picture"');
  });

  test('is listed and served to its own tenant, and never as a page', async () => {
    const { key } = await ended('make', { make: { put: ['page.html', 'frame.jpg', 'drawing.svg'] } });
    expect(await listed(key)).toEqual(
      ['drawing.svg', 'frame.jpg', 'page.html'].map((name) => ({ operation: 'make', name, size: 13 })),
    );
    const types = {
      'page.html': 'application/octet-stream',
      'drawing.svg': 'application/octet-stream',
      'frame.jpg': 'image/jpeg',
    };
    for (const [name, type] of Object.entries(types)) {
      const url = new URL((await urlOf(key, `make/${name}`)).body.signedUrl);
      expect([url.searchParams.get('response-content-type'), (await fetch(url)).headers.get('content-type')]).toEqual([
        type,
        type,
      ]);
      expect(url.searchParams.get('response-content-disposition')).toMatch(
        name === 'frame.jpg' ? /^inline/ : /^attachment/,
      );
    }
    expect((await urlOf(key, 'make/frame.jpg', await stack.newTenant())).body.code).toBe('artifact_not_found');
    expect((await urlOf(key, 'make/frame.jpg', await stack.issue({ operations: ['tell'] }))).status).toBe(403);
    expect((await urlOf(key, 'make/../x')).status).toBe(400);
  });

  test('of a replay stands beside the live one, and both go with their recording', async () => {
    const before = await objects();
    const { key, runId } = await ended('make', { make: { put: ['a.txt'] } });
    const body = { workflowId: 'make', label: 'trial' };
    await stack.ended(await stack.replay(runId, body));
    expect((await listed(key)).map(({ replay }) => replay)).toEqual([undefined, 'trial']);
    const textOf = async (artifact) => (await fetch((await urlOf(key, artifact)).body.signedUrl)).text();
    expect([await textOf('make/a.txt'), await textOf('make/a.txt&replay=trial')]).toEqual([
      '<script>false',
      '<script>true',
    ]);
    await stack.request('DELETE', `/media?key=${key}`);
    expect([await listed(key), await objects()]).toEqual([[], before]);
  });

  test('expires with the blocks', async () => {
    const before = await objects();
    await stack.deploy({
      workflows: { definitions: { make: manual({ operation: 'make' }) } },
      services: { make: { handler: './scripted.ts' } },
      retention: { blocks: '1s' },
    });
    const { key, state } = await ended('make', { make: { put: ['a.txt'] } });
    await until(async () => (await objects()).length === before.length);
    expect([state, await listed(key)]).toEqual(['completed', []]);
  });
});
