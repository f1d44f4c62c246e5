import { SECOND } from '../../contract/duration.ts';
import { LIMITS } from '../../contract/limits.ts';
import type { CreateTransport, Receipt, Settings } from '../core/transport.ts';
import { DeliveryError } from '../net/causes.ts';
import { createHttpClient, type HttpAnswer } from '../net/http.ts';
import { secureContextOf } from '../net/tls.ts';
import type { WebhookDestination } from './destination.ts';
import { createTokenSource } from './oauth2.ts';
import { parseRetryAfter } from './retry-after.ts';
import { createSigner } from './signature.ts';

/** The request itself is wrong, so the same request would get the same answer. */
const FINAL_STATUSES = new Set([400, 405, 410, 413, 415, 422]);
/** The status decides. The body only explains it, and is not worth a long wait. */
const READ = { bytes: 4096, milliseconds: SECOND };

export const createWebhookTransport: CreateTransport<WebhookDestination> = (destination, settings) => {
  const { url, allowPrivateNetwork, signingSecretFromEnv, oauth2 } = destination;
  const { network, tls, secret, quote } = settings;
  const fixed = fixedHeaders(destination, settings);
  const sign = signingSecretFromEnv ? createSigner(signingSecretFromEnv, secret(signingSecretFromEnv)) : undefined;
  const tokens = oauth2 && createTokenSource(destination, oauth2, settings);
  const client = createHttpClient({ url, network, allowPrivateNetwork, secureContext: () => secureContextOf(tls) });
  // Some services put their key in the URL: in its query, or as a long step of its path.
  const { search, searchParams, pathname } = new URL(url);
  const keysInUrl = [
    search.slice(1),
    ...[...searchParams.values()].filter((value) => value.length >= 5),
    ...pathname.split('/').filter((step) => step.length >= 16),
  ];

  return {
    async send(delivery, deadline) {
      const { executionId, traceparent, body } = delivery;
      const used: string[] = [];
      const wantsResult = destination.resultInResponse && delivery.takesResult;
      const read = wantsResult ? { bytes: LIMITS.callbackBytes, milliseconds: destination.timeoutMs } : READ;
      const post = async (): Promise<HttpAnswer> => {
        const headers = {
          ...fixed,
          ...delivery.headers,
          'idempotency-key': executionId,
          traceparent,
          ...sign?.(delivery),
        };
        if (!tokens) return client.post({ headers, body, read }, deadline);
        const token = await tokens.token(deadline, used[0]);
        used.push(token);
        return client.post({ headers: { ...headers, authorization: `Bearer ${token}` }, body, read }, deadline);
      };
      let answer = await post();
      if (answer.status === 401 && tokens) answer = await post();
      if (wantsResult && answer.status === 200) return resultIn(answer);
      return receiptOf(answer, (text) => quote(text.slice(0, READ.bytes), [...used, ...keysInUrl]));
    },

    async close() {
      client.close();
      tokens?.close();
    },
  };
};

export function isHeaderValue(value: string): boolean {
  return /^[\t -~]*$/.test(value);
}

function fixedHeaders({ headers, headersFromEnv }: WebhookDestination, { secret }: Settings): Record<string, string> {
  const secrets = Object.entries(headersFromEnv).map(([header, name]): [string, string] => {
    const value = secret(name).trim();
    if (isHeaderValue(value)) return [header, value];
    throw new DeliveryError(
      `the secret ${name} cannot be the header ${header}; it must be printable ASCII on one line`,
    );
  });
  const own = [...Object.entries(headers), ...secrets].map(([name, value]) => [name.toLowerCase(), value]);
  return { 'content-type': 'application/json', 'user-agent': 'Stagewire', ...Object.fromEntries(own) };
}

function resultIn({ status, bytes }: HttpAnswer): Receipt {
  if (bytes) return { outcome: 'delivered', status, result: bytes };
  return {
    outcome: 'unavailable',
    status,
    error: 'the endpoint answered 200, and its result broke off before its end',
  };
}

function receiptOf({ status, headers, text }: HttpAnswer, quote: (text: string) => string): Receipt {
  if (status >= 200 && status < 300) return { outcome: 'delivered', status };
  const answered = `the endpoint answered ${status}`;
  if (status >= 300 && status < 400) {
    const place = quote(headers.location?.split(/[?#]/)[0] ?? '');
    const error = `${answered}${place && ` with a redirect to ${place}`}; redirects are not followed, so check the url and its credentials`;
    return { outcome: 'refused', status, error };
  }
  const said = headers['content-encoding'] ? '' : quote(text);
  const error = said ? `${answered}: ${said}` : answered;
  if (FINAL_STATUSES.has(status)) return { outcome: 'refused', status, error };
  return { outcome: 'unavailable', status, error, retryAfterMs: parseRetryAfter(headers['retry-after'], Date.now()) };
}
