import * as z from 'zod';
import { flag, oneOf, secretName, section, text, textLike } from '../../../input/scalars.ts';
import { networkKeys, type ProviderSchema, policyKeys } from '../../core/schema.ts';
import { CLIENT_AUTHS, type WebhookDestination } from './destination.ts';

/** The forwarder sets these, or they would change how the request is framed. */
const RESERVED_HEADER =
  /^(host|content-length|transfer-encoding|connection|upgrade|expect|idempotency-key|traceparent|stagewire-(dispatch-id|recorded-at|origin|heartbeat-timeout|test)|webhook-(id|timestamp|signature))$/i;

const headerName = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]+$/, 'is not a valid header name')
  .refine((name) => !RESERVED_HEADER.test(name), 'is set by the forwarder; remove it');

const keys = section({
  url: text.describe('The HTTPS endpoint that receives invocations'),
  headers: z
    .record(headerName, textLike(z.string().regex(/^[\t -~]*$/, 'must be printable ASCII on one line')))
    .default({}),
  headersFromEnv: z.record(headerName, secretName).default({}).describe('Header name to the name of a secret'),
  signingSecretFromEnv: secretName.optional().describe('The secret with one whsec_… key, or several between spaces'),
  oauth2: section({
    tokenUrl: text,
    clientIdFromEnv: secretName,
    clientSecretFromEnv: secretName,
    scope: text.optional(),
    audience: text.optional().describe('Sent in the token request, as Auth0 and others need it'),
    resource: text.optional().describe('Sent in the token request (RFC 8707)'),
    clientAuth: oneOf(CLIENT_AUTHS).optional().describe('How the credentials are sent. Default: basic, then form'),
  }).optional(),
  resultInResponse: flag.optional().describe("A 200 with a callback's body is that callback"),
  ...policyKeys,
  ...networkKeys,
});

export const webhookSchema: ProviderSchema<WebhookDestination> = {
  keys,
  urls: [['url'], ['oauth2', 'tokenUrl']],
  check(destination, path, report) {
    const headers = Object.keys({ ...destination.headers, ...destination.headersFromEnv });
    if (destination.oauth2 && headers.some((name) => name.toLowerCase() === 'authorization')) {
      report.error([...path, 'oauth2'], 'sets the Authorization header, which is also among the headers; keep one');
    }
    return destination;
  },
};
