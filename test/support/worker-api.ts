import { createServer } from 'node:http';
import { onTestFinished, vi } from 'vitest';
import { close, listen, readBody } from '../../lib/local/http.ts';
import { createWorker } from '../../lib/sdk/worker.ts';
import { invocationFor } from './workers.ts';

export async function serve(listener) {
  const server = createServer(listener);
  onTestFinished(() => close(server));
  return listen(server, 0);
}

/**
 * A worker, and a small API for it. `routes` answers `result`, `failure`, `heartbeat` and `claim` with a status or
 * with `[status, body, headers]`, and `seen` collects their bodies.
 */
export async function workerWithApi(work = () => ({ result: { ok: true } }), routes = {}, options = {}) {
  const seen = { result: [], failure: [], heartbeat: [], claim: [] };
  const origin = await serve(async (request, response) => {
    const route = /(failure|heartbeat|claim)$/.exec(request.url)?.[0] ?? 'result';
    const text = String(await readBody(request));
    seen[route].push({ ...JSON.parse(text), text });
    const reply =
      (await routes[route]?.(JSON.parse(text), request)) ?? (route === 'heartbeat' ? [200, { leaseUntil: null }] : 202);
    const [status, body = {}, headers] = [reply].flat();
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  const [spy, log] = [vi.fn(work), vi.fn()];
  const worker = createWorker({ callbackOrigin: origin, token: 'the-token', log, ...options }, spy);
  return { origin, seen, worker, log, work: spy, invocation: invocationFor(origin) };
}

export const leaseFor = (milliseconds) => new Date(Date.now() + milliseconds).toISOString();
