import { SECOND } from '../../../contract/duration.ts';
import { LIMITS } from '../../../contract/limits.ts';
import type { CreateTransport, Receipt } from '../../core/transport.ts';
import { createHttpClient, type HttpAnswer } from '../../net/http.ts';
import { secureContextOf } from '../../net/tls.ts';
import type { WebhookDestination } from './destination.ts';
import { createTokenSource } from './oauth2.ts';
import { describeAnswer, fixedHeaders, keysIn } from './request.ts';
import { parseRetryAfter } from './retry-after.ts';
import { createSigner } from './signature.ts';

/** The request itself is wrong, so the same request would get the same answer. */
const ABOUT_REQUEST = new Set([400, 413, 415, 422]);
/** These, and every redirect, say that the URL is wrong. */
const ABOUT_ENDPOINT = new Set([405, 410]);
/** The status decides. The body only explains it, and is not worth a long wait. */
const READ = { bytes: 4096, milliseconds: SECOND };

export const createWebhookTransport: CreateTransport<WebhookDestination> = (destination, settings) => {
  const { url, allowPrivateNetwork, signingSecretFromEnv, oauth2 } = destination;
  const { network, tls, secret, quote } = settings;
  const fixed = fixedHeaders(destination, settings);
  const sign = signingSecretFromEnv ? createSigner(signingSecretFromEnv, secret(signingSecretFromEnv)) : undefined;
  const tokens = oauth2 && createTokenSource(destination, oauth2, settings);
  const client = createHttpClient({ url, network, allowPrivateNetwork, secureContext: () => secureContextOf(tls) });
  const keysInUrl = keysIn(url);

  return {
    async send(delivery, deadline) {
      const { executionId, traceparent, body } = delivery;
      const used: string[] = [];
      const wantsResult = destination.resultInResponse && delivery.takesResult;
      const read = wantsResult ? { bytes: LIMITS.callbackBytes, milliseconds: destination.timeoutMs } : READ;
      const post = async (): Promise<HttpAnswer> => {
        const headers = {
          'content-type': delivery.contentType ?? 'application/json',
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

function resultIn({ status, bytes }: HttpAnswer): Receipt {
  if (bytes) return { outcome: 'delivered', status, result: bytes };
  return {
    outcome: 'unavailable',
    status,
    error: 'the endpoint answered 200, and its result broke off before its end',
  };
}

function receiptOf(answer: HttpAnswer, quote: (text: string) => string): Receipt {
  const { status, headers } = answer;
  if (status >= 200 && status < 300) return { outcome: 'delivered', status };
  const reason = status === 422 ? reasonIn(answer.text) : undefined;
  const error = reason ? `the worker gave up: ${quote(reason)}` : `the endpoint ${describeAnswer(answer, quote)}`;
  if ((status >= 300 && status < 400) || ABOUT_ENDPOINT.has(status))
    return { outcome: 'refused', status, error, ofEndpoint: true };
  if (ABOUT_REQUEST.has(status)) return { outcome: 'refused', status, error };
  return { outcome: 'unavailable', status, error, retryAfterMs: parseRetryAfter(headers['retry-after'], Date.now()) };
}

/** The SDKs answer so when the work has thrown. */
function reasonIn(text: string): string | undefined {
  try {
    const { outcome, detail } = JSON.parse(text);
    return outcome === 'refused' && typeof detail === 'string' ? detail : undefined;
  } catch {
    return undefined;
  }
}
