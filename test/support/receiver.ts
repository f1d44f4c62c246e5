import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { close, listen, readBody } from '../../lib/local/http.ts';
import { until } from './until.ts';

/** MiniStack turns a function's HTTPS to 127.0.0.1 into plain HTTP, and leaves this loopback address alone. */
async function listenWithTls(server) {
  await once(server.listen(0, '127.0.0.2'), 'listening');
  return `https://127.0.0.2:${server.address().port}`;
}

/** A customer's webhook on loopback. It records every request; `respond` may answer in place of the default 202. */
export async function startReceiver(respond?, tls?) {
  const requests = [];
  async function answer(request, response) {
    const text = String(await readBody(request));
    const received = { path: request.url, headers: request.headers, text, invocation: JSON.parse(text) };
    requests.push(received);
    const status = await respond?.(received, response);
    if (!response.headersSent) response.writeHead(status ?? 202).end();
  }
  const server = (tls ? createTlsServer : createServer)(tls ?? {}, (request, response) =>
    answer(request, response).catch((error) => {
      // A delivery or a callback that is under way when a test ends is cut off with the stack.
      if (server.listening) throw error;
    }),
  );
  const of = (runId, operation?) =>
    requests.filter(
      ({ invocation }) =>
        invocation.runId === runId && (operation ?? invocation.stage.operation) === invocation.stage.operation,
    );
  return {
    url: tls ? await listenWithTls(server) : await listen(server, 0),
    requests,
    of,
    /** The first request for a run's stage, once it has come. */
    first: (runId, operation?) => until(() => of(runId, operation)[0]),
    stop: () => close(server),
  };
}
