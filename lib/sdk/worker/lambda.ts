import type { Worker } from './interfaces.ts';
import { createWebhook, type WebhookOptions } from './webhook.ts';

/** What the events of a function URL, of API Gateway and of a load balancer have in common. */
export interface LambdaEvent {
  readonly httpMethod?: string;
  readonly requestContext?: object;
  readonly headers?: Readonly<Record<string, string | undefined>> | null;
  readonly multiValueHeaders?: Readonly<Record<string, string[] | undefined>> | null;
  readonly body?: string | null;
  readonly isBase64Encoded?: boolean;
}

interface LambdaResult {
  statusCode: number;
  headers: Record<string, string>;
  body: string;
}

/** A Lambda function's handler. Lambda freezes a process that has answered, so the answer waits for the work. */
export function lambdaHandler(worker: Worker, options: WebhookOptions): (event: LambdaEvent) => Promise<LambdaResult> {
  const webhook = createWebhook(worker, options);
  return async (event) => {
    const given = Object.entries(event.headers ?? event.multiValueHeaders ?? {});
    const named = new Map(given.map(([name, value]) => [name.toLowerCase(), value?.toString()]));
    const { status, headers, body } = await webhook({
      method: event.httpMethod ?? (event.requestContext as { http?: { method?: string } } | undefined)?.http?.method,
      body: [Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8')],
      header: (name) => named.get(name),
    });
    return { statusCode: status, headers, body };
  };
}
