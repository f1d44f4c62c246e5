import type { Worker } from './interfaces.ts';
import { createWebhook, type WebhookOptions } from './webhook.ts';

export interface FetchContext {
  /** The platform's way to keep work alive after the response. Without it, the response waits for the work. */
  waitUntil?(work: Promise<unknown>): void;
}

/** A function from a `Request` to a `Response`, for frameworks and platforms that speak Fetch. */
export function fetchHandler(
  worker: Worker,
  options: WebhookOptions,
): (request: Request, context?: FetchContext) => Promise<Response> {
  const webhook = createWebhook(worker, options);
  return async (request, context) => {
    const { status, headers, body } = await webhook({
      method: request.method,
      body: request.bodyUsed ? undefined : (request.body ?? []),
      header: (name) => request.headers.get(name) ?? undefined,
      waitUntil: context?.waitUntil?.bind(context),
    });
    return new Response(body, { status, headers });
  };
}
