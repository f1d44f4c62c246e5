import { Webhook } from 'standardwebhooks';
import { SECOND } from '../../contract/duration.ts';
import { messageOf } from '../../contract/errors.ts';
import { formatBytes, LIMITS } from '../../contract/limits.ts';
import type { Invocation } from '../types.ts';
import type { Handling, Worker } from './interfaces.ts';
import { deliveryIn, idsOf, readInvocation } from './invocation.ts';
import { checkCount } from './settings.ts';
import { within } from './waiting.ts';

// What the HTTP adapters share.

export interface WebhookOptions {
  /** The destination's `whsec_…`, or several between spaces. `false` accepts unsigned requests. */
  readonly signingSecret: string | false | undefined;
  /**
   * Work that ends within this time is answered with its outcome, so that a crash leads to another delivery.
   * Longer work is answered with 202 and goes on. Keep it under the destination's `timeout`.
   * @default 5 seconds
   */
  readonly answerWithinMs?: number;
  /**
   * How many invocations are worked on at once. Any more are answered with 429, and delivered again.
   * @default - no limit
   */
  readonly concurrency?: number;
  /**
   * The `Retry-After` of a 429.
   * @default 30 seconds
   */
  readonly retryAfterMs?: number;
}

export interface WebhookRequest {
  readonly method: string | undefined;
  /** Missing when the host has read the body, and has not kept its bytes. */
  readonly body: AsyncIterable<Uint8Array> | Iterable<Uint8Array> | undefined;
  header(name: string): string | undefined;
  /** Keeps work alive after the answer. Without it, the answer waits for the work. */
  readonly waitUntil?: (work: Promise<unknown>) => void;
}

export interface WebhookAnswer {
  readonly status: number;
  readonly headers: Record<string, string>;
  readonly body: string;
}

/** The forwarder tries a 503 again, and fails the stage on a 422. */
const STATUSES: Record<Handling['outcome'], number> = {
  completed: 200,
  duplicate: 200,
  failed: 200,
  closed: 200,
  refused: 422,
  deferred: 503,
};

const SIGNATURE_HEADERS = ['webhook-id', 'webhook-timestamp', 'webhook-signature'];

const BODY_IS_GONE =
  'the body was read already, and the signature covers its bytes; ' +
  'mount this handler before any body parser, or have the parser keep them in request.rawBody';

export function createWebhook(
  worker: Worker,
  {
    signingSecret,
    answerWithinMs = 5 * SECOND,
    concurrency = Number.POSITIVE_INFINITY,
    retryAfterMs = 30 * SECOND,
  }: WebhookOptions,
): (request: WebhookRequest) => Promise<WebhookAnswer> {
  const keys = signingSecret === false ? undefined : keysIn(signingSecret);
  checkCount('concurrency', concurrency);
  const retryAfter = { 'retry-after': String(Math.ceil(checkCount('retryAfterMs', retryAfterMs) / SECOND)) };
  const busy = new Set<string>();
  const refuse = (status: number, detail: string): WebhookAnswer => {
    worker.log('refused', { status, detail });
    return answer(status, { outcome: 'refused', detail });
  };

  return async (request) => {
    if (request.method !== 'POST')
      return answer(405, { detail: 'this endpoint takes invocations by POST' }, { allow: 'POST' });
    if (!request.body) return refuse(500, BODY_IS_GONE);
    const body = await readUpTo(request.body, LIMITS.invocationBytes);
    if (!body) return refuse(413, `the body is over the limit of ${formatBytes(LIMITS.invocationBytes)}`);
    const flaw = keys && signatureFlaw(keys, body, request);
    if (flaw) return refuse(401, `the signature is not valid: ${flaw}`);
    let invocation: Invocation;
    try {
      invocation = readInvocation(body);
    } catch (error) {
      return refuse(400, messageOf(error));
    }

    const delivery = deliveryIn((name) => request.header(name.toLowerCase()));
    const key = invocation.executionId;
    if (busy.size >= concurrency && !busy.has(key)) {
      return answer(
        429,
        { outcome: 'deferred', detail: `this worker is at its concurrency of ${concurrency}` },
        retryAfter,
      );
    }
    busy.add(key);
    const work = worker.handle(invocation, delivery).finally(() => busy.delete(key));
    // Unless a callback follows, the answer ends the stage, so it must wait until the work is done.
    const mayGoOn = invocation.callback && !worker.resultInResponse && request.waitUntil;
    if (mayGoOn) request.waitUntil?.(work);
    const handling = await (mayGoOn ? within(answerWithinMs, work) : work);
    if (handling) {
      const { outcome, detail, response } = handling;
      return answer(STATUSES[outcome], response ?? { outcome, detail });
    }
    void work.then(({ outcome, detail }) => {
      if (outcome === 'deferred')
        worker.log('result dropped: the stage will time out', { ...idsOf(invocation), detail });
    });
    return answer(202, { outcome: 'working' });
  };
}

function answer(status: number, body: object | string, headers: Record<string, string> = {}): WebhookAnswer {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: text };
}

function keysIn(secrets: string | undefined): Webhook[] {
  if (!secrets?.trim()) {
    throw new TypeError("signingSecret is missing; set it to the destination's whsec_… key, or to false to go without");
  }
  try {
    return secrets
      .trim()
      .split(/\s+/)
      .map((secret) => new Webhook(secret));
  } catch {
    throw new TypeError('signingSecret must be whsec_ followed by Base64, or several of those between spaces');
  }
}

/** Nothing if any key signed the body, within five minutes of now. */
function signatureFlaw(keys: readonly Webhook[], body: Buffer, request: WebhookRequest): string | undefined {
  const headers = Object.fromEntries(SIGNATURE_HEADERS.map((name) => [name, request.header(name) ?? '']));
  let flaw: string | undefined;
  for (const key of keys) {
    try {
      key.verify(body, headers, { jsonParse: false });
      return undefined;
    } catch (error) {
      flaw = messageOf(error).toLowerCase();
    }
  }
  return flaw;
}

/** Reads to the end even past the limit, so that the sender gets the answer and not a broken connection. */
async function readUpTo(source: NonNullable<WebhookRequest['body']>, maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of source) {
    bytes += chunk.length;
    if (bytes <= maxBytes) chunks.push(chunk);
  }
  return bytes <= maxBytes ? Buffer.concat(chunks) : undefined;
}
