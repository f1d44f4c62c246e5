import { HOUR, MINUTE, SECOND } from '../../../contract/duration.ts';
import type { Settings } from '../../core/transport.ts';
import { causeOf, DeliveryError } from '../../net/causes.ts';
import { type Deadline, withDeadline } from '../../net/deadline.ts';
import { createHttpClient, type HttpAnswer } from '../../net/http.ts';
import { secureContextOf } from '../../net/tls.ts';
import type { ClientAuth, WebhookDestination } from './destination.ts';
import { describeAnswer, fixedHeaders, keysIn } from './request.ts';
import { parseRetryAfter } from './retry-after.ts';

export interface TokenSource {
  /** The cached access token, or a new one when that is about to expire or is the one that was `rejected`. */
  token(deadline: Deadline, rejected?: string): Promise<string>;
  close(): void;
}

interface Grant {
  readonly token: string;
  readonly renewAt: number;
}

const MAX_ANSWER_BYTES = 65_536;
const STEP = 'waiting for an OAuth2 token';

/** The client credentials grant, RFC 6749 section 4.4. */
export function createTokenSource(
  destination: WebhookDestination,
  {
    tokenUrl,
    clientIdFromEnv,
    clientSecretFromEnv,
    clientAuth,
    scope,
    audience,
    resource,
  }: NonNullable<WebhookDestination['oauth2']>,
  settings: Settings,
): TokenSource {
  const { timeoutMs, allowPrivateNetwork } = destination;
  const { network, tls, secret } = settings;
  // An endpoint behind a private CA often has a public identity provider.
  const secureContext = () => secureContextOf(tls, { alsoPublic: true });
  const client = createHttpClient({ url: tokenUrl, network, allowPrivateNetwork, secureContext });
  const [id, password] = [secret(clientIdFromEnv), secret(clientSecretFromEnv)];
  const basics = {
    basic: basicOf(encodeURIComponent(id.toWellFormed()), encodeURIComponent(password.toWellFormed())),
    basicUnencoded: basicOf(id, password),
  };
  const quote = (text: string): string => settings.quote(text, [...Object.values(basics), ...keysIn(tokenUrl)]);
  // A firewall may refuse a request without one. The destination's other headers are for its own host.
  const userAgent = fixedHeaders(destination, settings)['user-agent'];
  let grant: Grant | undefined;
  let pending: Promise<Grant> | undefined;

  function ask(deadline: Deadline, method: ClientAuth): Promise<HttpAnswer> {
    const form = new URLSearchParams({
      grant_type: 'client_credentials',
      ...(scope && { scope }),
      ...(audience && { audience }),
      ...(resource && { resource }),
      ...(method === 'form' && { client_id: id, client_secret: password }),
    });
    const headers = {
      'content-type': 'application/x-www-form-urlencoded',
      accept: 'application/json',
      'user-agent': userAgent,
      ...(method !== 'form' && { authorization: basics[method] }),
    };
    const post = {
      headers,
      body: Buffer.from(String(form)),
      read: { bytes: MAX_ANSWER_BYTES, milliseconds: timeoutMs },
    };
    return client.post(post, deadline).catch((error: unknown) => {
      const final = error instanceof DeliveryError && error.final;
      throw new DeliveryError(`no OAuth2 token: ${causeOf(error, quote)}`, { final });
    });
  }

  async function fetchGrant(deadline: Deadline): Promise<Grant> {
    let answer = await ask(deadline, clientAuth ?? 'basic');
    const isRefused = [400, 401].includes(answer.status);
    // The standard requires servers to take Basic, but some take the credentials only in the form.
    if (isRefused && !clientAuth) answer = await ask(deadline, 'form');
    if (answer.status < 300) return grantIn(answer.text);
    // It also requires them to percent-decode Basic, and some do not.
    const encodingMatters = isRefused && (clientAuth ?? 'basic') === 'basic' && basics.basic !== basics.basicUnencoded;
    const hint = encodingMatters ? ' (if the credentials are right, try clientAuth: basicUnencoded)' : '';
    throw new DeliveryError(`no OAuth2 token${hint}: the token endpoint ${describeAnswer(answer, quote)}`, {
      retryAfterMs: parseRetryAfter(answer.headers['retry-after'], Date.now()),
    });
  }

  return {
    async token(deadline, rejected) {
      if (grant && grant.token !== rejected && Date.now() < grant.renewAt) return grant.token;
      grant = undefined;
      // A batch's deliveries share one request, which therefore has a deadline of its own.
      pending ??= withDeadline(timeoutMs, fetchGrant).finally(() => {
        pending = undefined;
      });
      grant = await deadline.wait(STEP, pending);
      return grant.token;
    },
    close: client.close,
  };
}

function basicOf(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
}

/** Never quotes the answer, which may hold a token under another name. */
function grantIn(text: string): Grant {
  let fields: { access_token?: unknown; expires_in?: unknown } | null = null;
  try {
    fields = JSON.parse(text.trim());
  } catch {
    // Reported below.
  }
  const token = fields?.access_token;
  if (typeof token !== 'string' || !/^[!-~]+$/.test(token)) {
    throw new DeliveryError("no OAuth2 token: the token endpoint's answer is not JSON with an access_token");
  }
  const life = Number(fields?.expires_in ?? Number.NaN) * SECOND;
  return { token, renewAt: Date.now() + (Number.isNaN(life) ? HOUR : life - Math.min(MINUTE, life / 2)) };
}
