import * as z from 'zod';
import { PROBLEMS } from '../contract/problems.ts';
import { SCOPES } from '../contract/scopes.ts';
import type { DestinationView } from '../delivery/destination-view.ts';
import type { TestReport } from '../delivery/testing.ts';
import { HEALTH_STATES, type Health } from '../destinations/health.ts';
import { providerName } from '../destinations/providers/schemas.ts';
import { bodySchema } from '../destinations/settings/definition.ts';
import type { AttemptView, RunView, StageView, SummaryView } from '../runs/view.ts';
import type { TokenView } from '../tenants/token-view.ts';
import { OPERATORS } from '../workflow/definition.ts';
import { HOLD_CAUSES, RUN_STATES, STAGE_STATES } from '../workflow/run.ts';

// What the API answers. Only the OpenAPI document uses these, and `satisfies` keeps them in step with the views.

type Shape<View> = { [Key in keyof View]-?: z.ZodType<View[Key]> };

const time = z.string().meta({ format: 'date-time' });
const text = z.string().optional();
const texts = z.array(z.string());
const object = z.record(z.string(), z.unknown());

const summary = {
  runId: z.string(),
  workflow: z.object({ id: z.string(), name: z.string() }),
  tenant: z.object({ organisationId: z.string(), projectId: z.string() }),
  state: z.enum(RUN_STATES),
  origin: z.enum(['automatic', 'manual']),
  sourceRef: text,
  key: z.string().describe("The recording's object key"),
  recordingTimestamp: z.int().describe('Unix seconds'),
  device: z.object({
    deviceKey: text,
    deviceName: text,
    provider: text,
    storageSolution: text,
    siteIds: texts.optional(),
  }),
  traceId: z.string(),
  startedAt: time,
  endedAt: time.optional(),
} satisfies Shape<SummaryView>;

const attempt = z.object({
  at: time,
  round: z.int(),
  durationMs: z.number(),
  outcome: z.enum(['delivered', 'retrying', 'failed']),
  status: z.int().optional().describe("The webhook's HTTP status"),
  error: text,
  retryAt: time.optional(),
} satisfies Shape<AttemptView>);

const need = z.object({
  operation: text,
  outcome: z.literal('failed').optional(),
  condition: z.object({ path: z.string(), op: z.enum(OPERATORS), value: z.any().optional() }).optional(),
});

const stage = z.object({
  operation: z.string(),
  state: z.enum(STAGE_STATES),
  executionId: z.string(),
  reason: text.describe('Why it fired, was skipped or failed'),
  needs: z.array(need),
  needsMode: z.enum(['any', 'all']),
  mode: z.enum(['internal', 'callback', 'delivered', 'unbound']).optional(),
  round: z.int().optional().describe('1, and one more for each manual retry'),
  dispatchedAt: time.optional(),
  deadline: time.optional(),
  endedAt: time.optional(),
  attempts: z.array(attempt),
  destination: text.describe("The name of an open stage's destination"),
  attemptsLeft: z.int().optional(),
  held: z
    .object({ cause: z.enum(HOLD_CAUSES), since: time })
    .optional()
    .describe("Why it waits in its destination's backlog"),
  heartbeat: z.object({ at: time, progress: z.number().optional(), message: text }).optional(),
  leaseUntil: time.optional().describe("When its worker's silence becomes a failed attempt"),
  takenUpBy: texts.optional().describe('The stages that fired on its failure'),
  storingBlocks: z
    .literal(true)
    .optional()
    .describe('Its result is accepted, and GET /media may still lack its blocks'),
} satisfies Shape<StageView>);

const givenKeys = providerName.options.flatMap((provider) => Object.keys(bodySchema(provider).shape));

const health = z.object({
  state: z.enum(HEALTH_STATES),
  since: time.nullable(),
  held: z.int().describe('About how many stages wait in its backlog'),
  oldestHeldAt: time.nullable(),
  lastDeliveredAt: time.nullable(),
  lastClaimAt: time.optional().describe('When a worker last asked a pull destination for work'),
  nextProbeAt: time.optional(),
  slowedTo: z.number().optional().describe('The deliveries a second to which a 429 has slowed it'),
  recentFailures: z.array(z.object({ at: time, runId: z.string(), status: z.int().optional(), error: z.string() })),
} satisfies Shape<Health>);

const destination = z.object({
  health: health.optional().describe('It may lag by a minute'),
  ...Object.fromEntries(givenKeys.map((key) => [key, z.unknown().optional().describe('As it was set, unless secret')])),
  ...({
    id: z.string(),
    name: z.string().describe('The operation, or integration/destination'),
    operation: text,
    tenant: summary.tenant.optional(),
    provider: providerName,
    timeout: text.describe('A pull destination has none'),
    whenDown: z.enum(['hold', 'fail']).optional().describe('A pull destination has none'),
    maxConcurrency: z.int().optional(),
    rateLimit: z.number().optional(),
    secrets: texts.optional().describe('The keys whose values are stored and never shown'),
    createdAt: time.optional(),
    updatedAt: time.optional(),
  } satisfies Shape<DestinationView>),
  signingSecret: text.describe('Only in the answer to the request that made it'),
});

const token = {
  id: z.string(),
  name: z.string(),
  organisationId: z.string(),
  projectId: z.string(),
  scopes: z.array(z.enum(SCOPES)),
  keyPrefix: text,
  keyId: z.string(),
  operator: z.boolean().optional(),
  issuedBy: text.describe('The id of the token that issued it'),
  state: z.enum(['active', 'expired', 'revoked']),
  createdAt: time,
  expiresAt: time.optional(),
  revokedAt: time.optional(),
} satisfies Shape<TokenView>;

export const RESPONSES = {
  Receipt: z.object({
    status: z.enum(['accepted', 'duplicate']),
    runId: z.string(),
    operation: z.string(),
    executionId: z.string(),
    warnings: texts,
  }),
  SignedUrl: z.object({ signedUrl: z.string() }),
  StartedRuns: z.object({ runs: z.array(z.object({ runId: z.string(), workflowId: z.string() })) }),
  RunSummary: z.object(summary),
  RunPage: z.object({
    runs: z.array(z.object({ ...summary, reason: text.describe('Why a failed run failed') })),
    nextCursor: z.string().nullable().describe('Set while there may be more, also after a page that is not full'),
  }),
  Run: z.object({
    ...summary,
    inputs: object,
    results: object,
    omittedResults: texts.optional().describe('Operations whose results did not fit; read each from its own route'),
    stages: z.array(stage),
  } satisfies Shape<RunView>),
  StageResult: object,
  Media: z.object({
    key: z.string(),
    markers: z.array(object),
    detections: z.array(object),
    description: text,
    star: z.boolean().optional(),
    tagNames: texts.optional(),
    eventNames: texts.optional(),
    markerNames: texts.optional(),
    nextCursor: text,
  }),
  MarkerPage: z.object({
    markers: z.array(object.describe('A marker, with its mediaKeys and the runId and operation that last wrote it')),
    nextCursor: z.string().nullable(),
  }),
  Lease: z.object({ leaseUntil: time.nullable().describe('Null where the destination has no heartbeatTimeout') }),
  Claims: z.object({
    claims: z.array(z.object({ invocation: object, dispatchId: z.string(), leaseUntil: time.nullable() })),
  }),
  Recovered: z.object({ retried: z.int(), nextCursor: z.string().nullable() }),
  Overview: z.object({ destinations: z.array(destination), nextCursor: z.string().nullable() }),
  Destination: destination,
  Destinations: z.object({
    destinations: z.array(destination),
    operations: z.array(z.object({ operation: z.string(), fields: texts })),
  }),
  TestReport: z.object({
    outcome: z.enum(['delivered', 'failed']),
    status: z.int().optional(),
    error: text,
    durationMs: z.number(),
  } satisfies Shape<TestReport>),
  SigningSecret: z.object({ signingSecret: z.string() }),
  Token: z.object(token),
  IssuedToken: z.object({ ...token, token: z.string() }),
  TokenPage: z.object({ tokens: z.array(z.object(token)), nextCursor: z.string().nullable() }),
  Problem: z.object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    code: z.enum(Object.keys(PROBLEMS)).describe('Stable'),
    detail: z.string().describe('Names the field and the cure'),
  }),
};

export type MediaView = z.infer<typeof RESPONSES.Media>;
export type RunPageView = z.infer<typeof RESPONSES.RunPage>;
