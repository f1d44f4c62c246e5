import type { IncomingMessage, ServerResponse } from 'node:http';
import { messageOf } from '../../contract/errors.ts';
import type { Worker } from './interfaces.ts';
import { createWebhook, type WebhookOptions, type WebhookRequest } from './webhook.ts';

/** Lambda, Cloud Run functions, Azure Functions and Vercel set these. They freeze a process once it has answered. */
const FREEZING_HOSTS = ['AWS_LAMBDA_FUNCTION_NAME', 'FUNCTION_TARGET', 'FUNCTIONS_WORKER_RUNTIME', 'VERCEL'];

/** A listener for `node:http`, or an Express route. It needs the body's own bytes, as the signature covers them. */
export function nodeHandler(
  worker: Worker,
  options: WebhookOptions,
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  const webhook = createWebhook(worker, options);
  const outlivesAnswers = !FREEZING_HOSTS.some((name) => process.env[name]);
  return async (request, response) => {
    try {
      const { status, headers, body } = await webhook({
        method: request.method,
        body: bodyOf(request),
        header: (name) => request.headers[name]?.toString(),
        waitUntil: outlivesAnswers ? () => undefined : undefined,
      });
      response.writeHead(status, headers).end(body);
    } catch (error) {
      worker.log('the request could not be read', { detail: messageOf(error) });
      response.writeHead(500).end();
    }
  };
}

/** A host that has read the body keeps it in `rawBody`. A parser of raw bytes or text keeps it in `body`. */
function bodyOf(request: IncomingMessage & { rawBody?: unknown; body?: unknown }): WebhookRequest['body'] {
  const kept = [request.rawBody, request.body].find((body) => body instanceof Uint8Array || typeof body === 'string');
  if (kept !== undefined) return [typeof kept === 'string' ? Buffer.from(kept) : kept];
  return request.readableEnded || request.readableDidRead ? undefined : request;
}
