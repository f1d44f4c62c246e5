import * as z from 'zod';
import { HOUR, MINUTE, SECOND } from '../contract/duration.ts';
import {
  anyText,
  duration,
  flag,
  integer,
  oneOf,
  operationName,
  secretName,
  section,
  text,
  textLike,
} from '../input/scalars.ts';
import { FIELD_ROOTS } from '../workflow/facts.ts';
import { pathFrom } from './condition-schema.ts';

/** The forwarder sets these, or they would change how the request is framed. */
const RESERVED_HEADER =
  /^(host|content-length|transfer-encoding|connection|upgrade|expect|idempotency-key|traceparent|webhook-(id|timestamp|signature))$/i;

const headerName = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]+$/, 'is not a valid header name')
  .refine((name) => !RESERVED_HEADER.test(name), 'is set by the forwarder; remove it');

const anyDestination = {
  timeout: duration(10, 2 * MINUTE)
    .optional()
    .describe('One deadline for DNS, connect, TLS and the answer (15s)'),
  caFromEnv: secretName.optional().describe('The secret that holds a private CA, as PEM'),
  clientCertFromEnv: secretName.optional().describe('The secret that holds a client certificate, as PEM'),
  clientKeyFromEnv: secretName.optional().describe("The secret that holds the client certificate's key, as PEM"),
  allowPrivateNetwork: flag.default(false).describe('Allow loopback, private and link-local addresses'),
};

const webhook = section({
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
  }).optional(),
  ...anyDestination,
});

const amqpName = textLike(z.string().refine((name) => Buffer.byteLength(name) <= 255, 'must be at most 255 bytes'));

const rabbitmq = section({
  host: textLike(
    z
      .string()
      .regex(/^([\w.-]{1,253}|\[[\da-fA-F:.]+\])(:\d{1,5})?$/, 'must be name:port, without a scheme or credentials')
      .refine((host) => Number(/:(\d+)$/.exec(host)?.[1] ?? 1) <= 65535, 'has a port above 65535'),
  ),
  vhost: amqpName.default('/'),
  tls: flag.default(true),
  username: text.optional(),
  usernameFromEnv: secretName.optional(),
  passwordFromEnv: secretName.optional(),
  queue: amqpName.optional(),
  exchange: amqpName.optional(),
  routingKey: amqpName.optional(),
  declareQueue: flag.default(false).describe('Declare the queue and its dead-letter queue before publishing'),
  deadLetterQueue: amqpName.optional().describe('Default: <queue>.forwarder-dead-letter'),
  ...anyDestination,
});

const integration = z.discriminatedUnion(
  'provider',
  [
    section({ provider: z.literal('webhook'), destinations: z.record(z.string(), webhook) }),
    section({ provider: z.literal('rabbitmq'), destinations: z.record(z.string(), rabbitmq) }),
  ],
  {
    error: ({ input, code }) => {
      if (code !== 'invalid_union') return undefined;
      return oneOf(['webhook', 'rabbitmq']).safeParse((input as { provider?: unknown }).provider).error?.issues[0]
        ?.message;
    },
  },
);

const selector = anyText.optional();

const binding = section({
  operation: operationName,
  integration: text,
  destination: text,
  workflowId: selector.describe('Only for this workflow, by id or key'),
  organisationId: selector.describe('Only for this organisation'),
  projectId: selector.describe('Only for this project'),
  completionMode: oneOf(['callback', 'delivered']).default('callback'),
  fields: z
    .record(z.string(), section({ path: pathFrom(FIELD_ROOTS), required: flag.default(false) }))
    .default({})
    .describe("The invocation's data: nothing else of inputs and results leaves"),
  includeSignedUrl: flag.default(false).describe('Add a presigned URL of the recording'),
  signedUrlTtl: duration(SECOND, HOUR).optional().describe('Default: 15m'),
  maxRetries: integer(0, 100).default(5),
  retryDelays: z
    .array(duration(0, 6 * HOUR))
    .min(1)
    .max(100)
    .optional()
    .describe('Default: [5s, 30s, 2m, 10m, 30m]; the last repeats'),
});

export const forwarderSchema = section({
  callback: section({ baseUrl: anyText.optional().describe("Default: the stack's own API") }).optional(),
  integrations: z.record(z.string(), integration).default({}),
  bindings: z.array(binding).max(5000).default([]),
});

export type ForwarderFile = z.infer<typeof forwarderSchema>;
