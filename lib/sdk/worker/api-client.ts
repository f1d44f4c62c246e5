import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../contract/duration.ts';
import { messageOf } from '../../contract/errors.ts';
import { clip } from '../../contract/text.ts';
import { parseNative } from '../native-json.ts';
import { backOff } from './waiting.ts';

export interface Reply {
  /** 0 when no answer came. */
  readonly status: number;
  readonly body: Readonly<Record<string, unknown>>;
  /** The answer as part of a sentence. */
  readonly summary: string;
  readonly retryAfterMs?: number;
  /** The server's time when it answered. */
  readonly at: number;
}

export interface ApiRequest {
  readonly url: string;
  readonly token: string;
  /** Without one, the request is a GET. */
  readonly body?: string;
  readonly idempotencyKey?: string;
  readonly timeoutMs?: number;
}

/** Just over API Gateway's own limit. */
const REQUEST_TIMEOUT_MS = 35 * SECOND;
const MAX_DELAY_MS = 30 * SECOND;

export function isTransient({ status }: Reply): boolean {
  return status === 0 || status === 408 || status === 429 || status >= 500;
}

/** Repeats a request with jittered backoff until its answer is final or `retryForMs` is over. */
export async function callApi(
  request: ApiRequest,
  retryForMs: number,
  onRetry: (reply: Reply) => void,
): Promise<Reply> {
  const deadline = Date.now() + retryForMs;
  for (let tries = 0; ; tries++) {
    const reply = await callOnce(request);
    const left = deadline - Date.now();
    if (!isTransient(reply) || left <= 0) return reply;
    onRetry(reply);
    await sleep(Math.min(left, Math.max(backOff(tries, MAX_DELAY_MS), reply.retryAfterMs ?? 0)));
  }
}

/** How long the `leaseUntil` of a reply lasts. */
export function leaseOf(leaseUntil: unknown, { at }: Reply): number | undefined {
  const lease = Date.parse(String(leaseUntil)) - at;
  return Number.isNaN(lease) ? undefined : Math.max(0, lease);
}

/** The `Date` header has whole seconds, so our own clock is the better one unless it is plainly wrong. */
function timeOf(headers: Headers): number {
  const theirs = Date.parse(headers.get('date') ?? '');
  return Math.abs(theirs - Date.now()) > 2 * SECOND ? theirs + SECOND : Date.now();
}

export async function callOnce({
  url,
  token,
  body,
  idempotencyKey,
  timeoutMs = REQUEST_TIMEOUT_MS,
}: ApiRequest): Promise<Reply> {
  try {
    const response = await fetch(url, {
      method: body === undefined ? 'GET' : 'POST',
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        ...(idempotencyKey && { 'idempotency-key': idempotencyKey }),
      },
      body,
      // A redirect would take the result to an origin that nobody configured.
      redirect: 'manual',
      signal: AbortSignal.timeout(Math.ceil(timeoutMs)),
    });
    const { status, headers } = response;
    const answer = objectIn(await response.text());
    const detail = typeof answer.detail === 'string' ? `: ${clip(answer.detail, 800)}` : '';
    const retryAfterMs = Number(headers.get('retry-after')) * SECOND || undefined;
    return { status, body: answer, summary: `the API answered ${status}${detail}`, retryAfterMs, at: timeOf(headers) };
  } catch (error) {
    return {
      status: 0,
      body: {},
      summary: `the API did not answer: ${messageOf((error as Error).cause ?? error)}`,
      at: Date.now(),
    };
  }
}

/** The gateway's own errors, and a proxy's, need not be JSON. */
function objectIn(text: string): Record<string, unknown> {
  try {
    return Object(parseNative(text));
  } catch {
    return {};
  }
}
