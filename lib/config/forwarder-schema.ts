import * as z from 'zod';
import { parseReference, REFERENCE_FORM } from '../contract/artifacts.ts';
import { HOUR, SECOND } from '../contract/duration.ts';
import { type ProviderName, providerName, SCHEMAS } from '../destinations/providers/schemas.ts';
import {
  anyText,
  duration,
  flag,
  integer,
  OPERATION_FORM,
  OPERATION_NAME,
  oneOf,
  section,
  text,
  textLike,
} from '../input/scalars.ts';
import { FIELD_ROOTS } from '../workflow/facts.ts';
import { OWN_STAGES } from './bindings.ts';
import { pathFrom } from './condition-schema.ts';

const [first, ...others] = Object.entries(SCHEMAS).map(([provider, { keys }]) =>
  section({ provider: z.literal(provider as ProviderName), destinations: z.record(z.string(), keys) }),
);

const integration = z.discriminatedUnion('provider', [first as NonNullable<typeof first>, ...others], {
  error: ({ input, code }) => {
    if (code !== 'invalid_union') return undefined;
    return providerName.safeParse((input as { provider?: unknown }).provider).error?.issues[0]?.message;
  },
});

const selector = anyText.optional();

export const retryKeys = {
  maxRetries: integer(0, 100).default(5),
  retryDelays: z
    .array(duration(0, 6 * HOUR))
    .min(1)
    .max(100)
    .optional()
    .describe('Default: [5s, 30s, 2m, 10m, 30m]; the last repeats'),
};

const field = section({
  path: pathFrom(FIELD_ROOTS).optional(),
  artifact: text
    .refine(parseReference, REFERENCE_FORM)
    .optional()
    .describe("In place of path: a signed URL of a stage's artifact"),
  required: flag.default(false),
}).superRefine(({ path, artifact }, context) => {
  if ((path === undefined) !== (artifact === undefined)) return;
  const message =
    path === undefined ? 'is missing; set it to text, or set artifact' : 'cannot stand beside artifact; keep one';
  context.addIssue({ code: 'custom', path: ['path'], message });
});

const binding = section({
  operation: textLike(
    z.string().refine((name) => name === OWN_STAGES || OPERATION_NAME.test(name), OPERATION_FORM),
  ).describe('x-* stands for the stages that tenants name themselves'),
  integration: text.optional(),
  destination: text.optional(),
  selfService: flag.default(false).describe('In place of integration and destination: each tenant stores its own'),
  workflowId: selector.describe('Only for this workflow, by id or key'),
  organisationId: selector.describe('Only for this organisation'),
  projectId: selector.describe('Only for this project'),
  completionMode: oneOf(['callback', 'delivered']).default('callback'),
  fields: z
    .record(z.string(), field)
    .default({})
    .describe("The invocation's data: nothing else of inputs and results leaves"),
  includeSignedUrl: flag.default(false).describe('Add a presigned URL of the recording'),
  signedUrlTtl: duration(SECOND, HOUR).optional().describe('Default: 15m'),
  ...retryKeys,
});

export const forwarderSchema = section({
  callback: section({ baseUrl: anyText.optional().describe("Default: the stack's own API") }).optional(),
  integrations: z.record(z.string(), integration).default({}),
  bindings: z.array(binding).max(5000).default([]),
});

export type ForwarderFile = z.infer<typeof forwarderSchema>;
