import { getRequestListener } from '@hono/node-server';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createWorker, fetchHandler, lambdaHandler, nodeHandler } from '../../lib/sdk/worker.ts';
import { until } from '../support/until.ts';
import { serve, workerWithApi } from '../support/worker-api.ts';
import { invocationFor, newSigningSecret, signed } from '../support/workers.ts';

const signingSecret = newSigningSecret();

const inExpress =
  (...parsers) =>
  (worker, options) =>
    serve(express().post('/', ...parsers, nodeHandler(worker, options)));
const inHono =
  (middleware = (_, next) => next()) =>
  (worker, options) => {
    const handler = fetchHandler(worker, options);
    const app = new Hono().post('/', middleware, (c) => handler(c.req.raw, { waitUntil() {} }));
    return serve(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  };

const HOSTS = {
  Express: inExpress(),
  'Express with express.raw': inExpress(express.raw({ type: '*/*', limit: '8mb' })),
  'Express with a JSON parser that keeps rawBody': inExpress(
    express.json({ limit: '8mb', verify: (request, _, rawBody) => Object.assign(request, { rawBody }) }),
  ),
  Fastify: async (worker, options) => {
    const app = Fastify();
    onTestFinished(() => app.close());
    const handler = nodeHandler(worker, options);
    await app.register(async (scope) => {
      scope.addContentTypeParser('application/json', (_request, _body, done) => done(null));
      scope.post('/', (request, reply) => handler(request.raw, reply.hijack().raw));
    });
    return app.listen({ host: '127.0.0.1', port: 0 });
  },
  Hono: inHono(),
};

function deliver(url, invocation, secret = signingSecret) {
  const { headers, ...init } = signed(secret, JSON.stringify(invocation, null, 1));
  return fetch(url, { ...init, headers: { ...headers, 'content-type': 'application/json' } });
}

describe.each(Object.entries(HOSTS))('in %s', (_, host) => {
  test('the bytes of a large invocation are verified, and its result is posted', async () => {
    const { worker, origin, seen } = await workerWithApi(({ data }) => ({ result: { length: data.text.length } }));
    const url = await host(worker, { signingSecret });
    const invocation = invocationFor(origin, { data: { text: '₹'.repeat(700_000) } });
    expect((await deliver(url, invocation, newSigningSecret())).status).toBe(401);
    expect((await deliver(url, invocation)).ok).toBe(true);
    await worker.drain();
    expect(seen.result).toMatchObject([{ result: { length: 700_000 } }]);
  });

  test('slow work gets 202 up to the concurrency, and 429 past it', async () => {
    const gate = Promise.withResolvers();
    const { worker, origin, work } = await workerWithApi(() => gate.promise);
    const url = await host(worker, { signingSecret, answerWithinMs: 0, concurrency: 3 });
    const invocations = Array.from({ length: 10 }, () => invocationFor(origin));
    const answers = await Promise.all(invocations.map((invocation) => deliver(url, invocation)));
    const { 202: taken, 429: refused } = Object.groupBy(answers, ({ status }) => status);
    expect([taken.length, refused.length, work.mock.calls.length]).toEqual([3, 7, 3]);
    expect(refused[0].headers.get('retry-after')).toBe('30');
    expect((await deliver(url, invocations[answers.indexOf(taken[0])])).status).toBe(202);
    gate.resolve();
    await worker.drain();
    expect((await deliver(url, invocationFor(origin))).ok).toBe(true);
    await worker.drain();
  });
});

test.each([
  ['express.json', inExpress(express.json())],
  ["Hono's c.req.json", inHono((c, next) => c.req.json().then(next))],
])('behind %s, which keeps no bytes, the answer names the cause', async (_, host) => {
  const { worker, invocation } = await workerWithApi();
  const response = await deliver(await host(worker, { signingSecret }), invocation);
  expect([response.status, (await response.json()).detail]).toEqual([
    500,
    expect.stringMatching(/body parser.*rawBody/),
  ]);
});

test.each([
  ['on Lambda', { AWS_LAMBDA_FUNCTION_NAME: 'worker' }, 0],
  ['when told to', {}, Number.POSITIVE_INFINITY],
])('nodeHandler answers only after the work %s', async (_, variables, answerWithinMs) => {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { worker, invocation, seen } = await workerWithApi(
    async () => void (await until(() => seen.heartbeat.length > 0)),
  );
  const { status } = await deliver(await serve(nodeHandler(worker, { signingSecret, answerWithinMs })), invocation);
  expect([status, seen.result.length]).toEqual([200, 1]);
});

const capitalised = (headers, wrap) =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toUpperCase(), wrap(value)]));

test.each([
  [
    'a function URL',
    ({ headers, body }) => ({
      requestContext: { http: { method: 'POST' } },
      headers,
      body: Buffer.from(body).toString('base64'),
      isBase64Encoded: true,
    }),
  ],
  ['a REST API', ({ headers, body }) => ({ httpMethod: 'POST', headers: capitalised(headers, String), body })],
  [
    'a load balancer',
    ({ headers, body }) => ({ httpMethod: 'POST', multiValueHeaders: capitalised(headers, Array.of), body }),
  ],
])('lambdaHandler takes the event of %s', async (_, eventOf) => {
  const { worker, origin, seen } = await workerWithApi(({ data }) => ({ result: data }));
  const handler = lambdaHandler(worker, { signingSecret, answerWithinMs: 0 });
  const invocation = invocationFor(origin, { data: { price: '₹5' } });
  expect((await handler(eventOf(signed(newSigningSecret(), invocation)))).statusCode).toBe(401);
  expect((await handler(eventOf(signed(signingSecret, invocation)))).statusCode).toBe(200);
  expect(seen.result).toMatchObject([{ result: { price: '₹5' } }]);
});

describe('with resultInResponse and no token', () => {
  const answering = (work) =>
    serve(
      nodeHandler(createWorker({ resultInResponse: true, log: vi.fn() }, work), { signingSecret, answerWithinMs: 0 }),
    );

  test('the answer is the result, also when the first answer was lost', async () => {
    const { origin, invocation, seen } = await workerWithApi();
    const url = await answering(() =>
      fetch(origin, { method: 'POST', body: '{"own":true}' }).then(() => ({ blocks: [] })),
    );
    for (const response of [await deliver(url, invocation), await deliver(url, invocation)]) {
      const body = { schema: 'uug.ai/workflow-result/v1', stage: { operation: 'ask' }, payload: { blocks: [] } };
      expect([response.status, await response.json()]).toEqual([200, body]);
    }
    expect(seen.result.filter(({ own }) => !own)).toEqual([]);
  });

  test('a throw is a 422 with its reason, which fails the stage', async () => {
    const response = await deliver(
      await answering(() => Promise.reject(new Error('no model'))),
      invocationFor('http://127.0.0.1:9'),
    );
    expect([response.status, (await response.json()).detail]).toEqual([422, 'no model']);
  });
});
