import { join } from 'node:path';
import { buildSync } from 'esbuild';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { readBody } from '../../lib/local/http.ts';
import { parseNative, stringifyNative } from '../../lib/sdk/native-json.ts';
import { createWorker, fetchHandler, memoryStore, nodeHandler, PermanentError } from '../../lib/sdk/worker.ts';
import { ROOT } from '../support/files.ts';
import { SEED } from '../support/fuzz.ts';
import { serve } from '../support/worker-api.ts';
import { invocationFor, newSigningSecret, signed } from '../support/workers.ts';

const SECRET = newSigningSecret();

/** A worker, and an API that gives `replies` in turn and then 202. A reply is a status, or a function of the response. */
async function setUp(work = () => ({ result: { ok: true } }), { replies = [], ...options } = {}) {
  const posts = [];
  const origin = await serve(async (request, response) => {
    const text = String(await readBody(request));
    posts.push({
      path: request.url,
      authorization: request.headers.authorization,
      text,
      body: text && JSON.parse(text),
    });
    const reply = replies.shift() ?? 202;
    if (typeof reply === 'function') reply(response);
    else response.writeHead(reply).end(JSON.stringify({ detail: 'the detail' }));
  });
  const [spy, log] = [vi.fn(work), vi.fn()];
  const worker = createWorker({ callbackOrigin: origin, token: 'the-token', log, ...options }, spy);
  return { origin, posts, worker, log, work: spy, invocation: invocationFor(origin) };
}

describe('a worker', () => {
  test.each([
    [{ result: { a: 1 } }, { result: { a: 1 } }],
    [{ blocks: [] }, { payload: { blocks: [] } }],
    [undefined, { result: {} }],
  ])('posts %j as a callback', async (output, channel) => {
    const { worker, invocation, posts } = await setUp(() => output);
    expect(await worker.handle(invocation)).toEqual({ outcome: 'completed' });
    expect(posts).toMatchObject([{ path: `/workflows/runs/${invocation.runId}`, authorization: 'Bearer the-token' }]);
    expect(posts[0].body).toEqual({ schema: 'uug.ai/workflow-result/v1', stage: { operation: 'ask' }, ...channel });
  });

  test('tries 429, 5xx and a broken connection again, without repeating the work', async () => {
    const replies = [429, (response) => response.destroy(), 503, 200];
    const { worker, invocation, posts, work } = await setUp(undefined, { replies });
    expect((await worker.handle(invocation)).outcome).toBe('completed');
    expect(posts.map(({ text }) => text)).toEqual(Array(4).fill(posts[0].text));
    expect(work).toHaveBeenCalledOnce();
  });

  test('asks for the token again after a 401, and keeps its finished work', async () => {
    const tokens = ['old', 'new'];
    const { worker, invocation, posts } = await setUp(undefined, { replies: [401], token: () => tokens.shift() });
    expect((await worker.handle(invocation)).outcome).toBe('completed');
    expect(posts.map(({ authorization }) => authorization)).toEqual(['Bearer old', 'Bearer new']);
  });

  test.each([
    [401, 'deferred'],
    [404, 'refused'],
    [409, 'closed'],
    [410, 'closed'],
    [503, 'deferred'],
  ])('takes a last answer of %i as %s, and works on the next delivery', async (status, outcome) => {
    const { worker, invocation } = await setUp(undefined, { replies: [status], retryForMs: 0 });
    expect(await worker.handle(invocation)).toEqual({ outcome, detail: `the API answered ${status}: the detail` });
    expect((await worker.handle(invocation)).outcome).toBe('completed');
  });

  test.each([
    ['an error', () => Promise.reject(new Error('no model')), /^no model$/],
    ['a plain object', () => Promise.reject({ code: 'QUOTA', message: 'no credits left' }), /QUOTA.*no credits left/],
    [
      'a cause',
      () => Promise.reject(new Error('fetch failed', { cause: new AggregateError([new Error('refused')]) })),
      /^fetch failed: .*refused$/,
    ],
    [
      'an object in a circle',
      () => Promise.reject(((loop) => Object.assign(loop, { loop }))(Object.create(null))),
      /Circular/,
    ],
    ['a long story', () => Promise.reject({ story: 'é'.repeat(5000) }), /^.{400,1000}…$/],
    ['an empty error', () => Promise.reject(''), /empty error/],
    ['a bare object', () => ({ decision: 'review' }), /must return \{ result/],
    ['an output over the limit', () => ({ result: { text: 'é'.repeat(524_288) } }), /over the limit of 1,048,576/],
  ])('reports %s as a failure', async (_name, work, reason) => {
    const { worker, invocation, posts } = await setUp(work);
    expect((await worker.handle(invocation)).outcome).toBe('failed');
    expect(posts).toMatchObject([
      {
        path: `/workflows/runs/${invocation.runId}/stages/ask/failure`,
        body: { reason: expect.stringMatching(reason) },
      },
    ]);
  });

  test('works once on deliveries that come together or later', async () => {
    const { worker, invocation, work, posts } = await setUp();
    await Promise.all([worker.handle(invocation), worker.handle(invocation)]);
    expect((await worker.handle(invocation)).outcome).toBe('duplicate');
    expect([work.mock.calls.length, posts.length]).toEqual([1, 1]);
  });

  test('leaves an execution to the process that claimed it, until its lease is over', async () => {
    const store = memoryStore();
    const { worker, invocation, work } = await setUp(undefined, { store });
    await store.claim(invocation.executionId, 60_000);
    expect((await worker.handle(invocation)).outcome).toBe('deferred');
    expect(work).not.toHaveBeenCalled();
    await store.claim('lapsed', 0);
    expect((await worker.handle({ ...invocation, executionId: 'lapsed' })).outcome).toBe('completed');
  });

  test('asks for another delivery when its store is down', async () => {
    const store = { ...memoryStore(), claim: () => Promise.reject(new Error('store down')) };
    const { worker, invocation } = await setUp(undefined, { store });
    expect(await worker.handle(invocation)).toEqual({ outcome: 'deferred', detail: 'store down' });
  });

  test('sends the token to no other origin, by an invocation or by a redirect', async () => {
    const other = await setUp();
    const redirect = (response) => response.writeHead(307, { location: other.origin }).end();
    const { worker, invocation, work, log } = await setUp(undefined, { replies: [redirect] });
    expect(await worker.handle(other.invocation)).toMatchObject({
      outcome: 'refused',
      detail: expect.stringContaining('callbackOrigin'),
    });
    expect(work).not.toHaveBeenCalled();
    expect((await worker.handle(invocation)).outcome).toBe('refused');
    expect(other.posts).toEqual([]);
    expect(JSON.stringify(log.mock.calls)).not.toContain('the-token');
  });

  test.each([
    [{ callbackOrigin: undefined }, /callbackOrigin must be the URL/],
    [{ callbackOrigin: 'http://api.example' }, /https/],
    [{ token: '' }, /token is missing/],
    [{ token: 'Bearer abc' }, /without "Bearer"/],
  ])('refuses the settings %j at once', (settings, message) => {
    expect(() => createWorker({ callbackOrigin: 'https://api.example', token: 't', ...settings }, vi.fn())).toThrow(
      message,
    );
  });
});

test('the memory store forgets the oldest executions', async () => {
  const store = memoryStore(2);
  for (const id of ['a', 'b', 'c']) await store.claim(id, 60_000);
  expect(['c', 'b', 'a'].map((id) => store.claim(id, 60_000))).toEqual(['busy', 'busy', 'claimed']);
});

const ADAPTERS = {
  'node:http': async (worker, options) => {
    const url = await serve(nodeHandler(worker, options));
    return (init) => fetch(url, init);
  },
  Fetch: async (worker, options) => {
    const handler = fetchHandler(worker, options);
    return (init) => handler(new Request('http://127.0.0.1/', init), { waitUntil: vi.fn() });
  },
};

describe.each(Object.entries(ADAPTERS))('the %s adapter', (_name, adapt) => {
  test('takes a signature by any of its keys, and keeps every digit', async () => {
    const { worker, invocation, posts } = await setUp(({ data }) => ({ result: data }));
    const deliver = await adapt(worker, { signingSecret: `${newSigningSecret()} ${SECRET}` });
    const data = '{"__proto__":{"n":9007199254740993},"text":"1234567890123456789 ₹"}';
    const text = JSON.stringify({ ...invocation, data: 0 }).replace('"data":0', `"data":${data}`);
    expect((await deliver(signed(SECRET, text))).status).toBe(200);
    expect(posts[0].text).toContain(`"result":${data}`);
  });

  test('refuses what is not a signed invocation, and says why', async () => {
    const { worker, invocation, work } = await setUp();
    const deliver = await adapt(worker, { signingSecret: SECRET });
    const good = signed(SECRET, invocation);
    for (const [init, status, detail] of [
      [{ ...good, headers: {} }, 401, /missing required headers/],
      [{ ...good, body: `${good.body} ` }, 401, /no matching signature/],
      [signed(newSigningSecret(), invocation), 401, /no matching signature/],
      [signed(SECRET, invocation, new Date(Date.now() - 600_000)), 401, /too old/],
      [signed(SECRET, 'nonsense'), 400, /not JSON/],
      [signed(SECRET, { ...invocation, executionId: undefined }), 400, /executionId is missing/],
      [{ ...good, body: 'x'.repeat(8 * 1_048_576 + 1) }, 413, /over the limit/],
      [{ method: 'GET' }, 405, /POST/],
    ]) {
      const response = await deliver(init);
      expect([response.status, (await response.json()).detail]).toEqual([status, expect.stringMatching(detail)]);
    }
    expect(work).not.toHaveBeenCalled();
  });

  test('goes without a signature only when told to', async () => {
    const { worker, invocation } = await setUp();
    await expect(adapt(worker, { signingSecret: undefined })).rejects.toThrow(/signingSecret is missing/);
    await expect(adapt(worker, { signingSecret: 'whsec_%' })).rejects.toThrow(/Base64/);
    const deliver = await adapt(worker, { signingSecret: false });
    expect((await deliver({ method: 'POST', body: JSON.stringify(invocation) })).status).toBe(200);
  });

  test('answers long work with 202, and posts its result later', async () => {
    const gate = Promise.withResolvers();
    const { worker, invocation, posts } = await setUp(() => gate.promise);
    const deliver = await adapt(worker, { signingSecret: SECRET, answerWithinMs: 0 });
    expect((await deliver(signed(SECRET, invocation))).status).toBe(202);
    gate.resolve({ result: { late: true } });
    await worker.drain();
    expect(posts).toMatchObject([{ body: { result: { late: true } } }]);
  });

  test('without a callback, answers with the outcome of the work', async () => {
    const { worker, origin, work, posts } = await setUp();
    const deliver = await adapt(worker, { signingSecret: SECRET, answerWithinMs: 0 });
    const init = signed(SECRET, invocationFor(origin, { callback: undefined }));
    const afterARequest = (error) => () => fetch(origin).then(() => Promise.reject(error));
    work.mockImplementationOnce(afterARequest(new Error('busy')));
    work.mockImplementationOnce(afterARequest(new PermanentError('never')));
    const statuses = [];
    for (let delivery = 0; delivery < 3; delivery++) statuses.push((await deliver(init)).status);
    expect(statuses).toEqual([503, 422, 200]);
    expect(posts.filter(({ authorization }) => authorization)).toEqual([]);
  });
});

test('the Fetch adapter waits for the work on a platform without waitUntil', async () => {
  const { worker, invocation, posts } = await setUp();
  const handler = fetchHandler(worker, { signingSecret: SECRET, answerWithinMs: 0 });
  expect((await handler(new Request('http://127.0.0.1/', signed(SECRET, invocation)))).status).toBe(200);
  expect(posts).toHaveLength(1);
});

test('the node:http adapter says so when a body parser came first', async () => {
  const { worker, invocation, log } = await setUp();
  const handler = nodeHandler(worker, { signingSecret: SECRET });
  const url = await serve((request, response) => readBody(request).then(() => handler(request, response)));
  expect((await fetch(url, signed(SECRET, invocation))).status).toBe(500);
  expect(log.mock.calls[0][1].detail).toMatch(/before any body parser/);
});

test('native JSON gives back any value, beside an integer beyond 2^53', async () => {
  await fc.assert(
    fc.property(fc.json(), fc.bigInt({ min: 2n ** 53n }), (json, big) => {
      // A double as large as that is written as an integer, and so comes back as a bigint.
      fc.pre(!/(?<![.\d])\d{16}/.test(json));
      const value = [JSON.parse(json), big, -big, `"${big}"`];
      expect(parseNative(stringifyNative(value))).toEqual(value);
    }),
    { seed: SEED },
  );
});

test('stagewire/worker imports nothing from AWS or CDK', () => {
  const entryPoints = [join(ROOT, 'lib/sdk/worker.ts')];
  const { metafile } = buildSync({
    entryPoints,
    bundle: true,
    packages: 'external',
    platform: 'node',
    write: false,
    metafile: true,
  });
  const imported = Object.values(metafile.outputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(new Set(imported.filter((path) => !path.startsWith('node:')))).toEqual(
    new Set(['jsonc-parser', 'standardwebhooks', 'zod/mini', 'zod/v4/core']),
  );
});
