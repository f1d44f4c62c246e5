import * as z from 'zod';
import type { Catalog } from '../config/catalog.ts';
import { PARAM_TYPES } from '../config/config.ts';
import { PROBLEMS } from '../contract/problems.ts';
import { SCOPES } from '../contract/scopes.ts';
import type { DestinationView } from '../delivery/destination-view.ts';
import type { Health } from '../delivery/health/health.ts';
import { FAILING_CAUSES } from '../delivery/health/judge.ts';
import type { DeliveryView } from '../delivery/log.ts';
import { DELIVERY_STATES, HEALTH_STATES } from '../delivery/state-names.ts';
import type { TestReport } from '../delivery/testing.ts';
import { providerName } from '../destinations/providers/schemas.ts';
import { bodySchema } from '../destinations/settings/definition.ts';
import type { AttemptView, RunView, StageView, SummaryView } from '../runs/view.ts';
import type { LimitsView, UsageView } from '../tenants/routes/tenants.ts';
import type { TokenView } from '../tenants/token-view.ts';
import type { WorkflowView } from '../tenants/workflows/view.ts';
import { OUTCOMES, OWNERS } from '../workflow/definition.ts';
import { HOLD_CAUSES, ORIGINS, RUN_STATES, STAGE_STATES } from '../workflow/run.ts';

// What the API answers. Only the OpenAPI document uses these, and `satisfies` keeps them in step with the views.

type Shape<View> = { [Key in keyof View]-?: z.ZodType<View[Key]> };

const time = z.string().meta({ format: 'date-time' });
const text = z.string().optional();
const texts = z.array(z.string());
const object = z.record(z.string(), z.unknown());

const summary = {
  runId: z.string(),
  workflow: z.object({
    id: z.string(),
    name: z.string(),
    version: z.int().optional().describe("Of a tenant's own workflow"),
    owner: z.enum(OWNERS).optional(),
  }),
  tenant: z.object({ organisationId: z.string(), projectId: z.string() }),
  state: z.enum(RUN_STATES),
  origin: z.enum(ORIGINS),
  replay: text.describe("A replay's label"),
  sourceRef: text,
  key: z.string().describe("The recording's object key"),
  recordingTimestamp: z.int().describe('Unix seconds'),
  device: z.object({
    deviceKey: text,
    deviceName: text,
    provider: text,
    storageSolution: text,
    siteIds: texts.optional(),
    groupIds: texts.optional(),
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
  free: z.literal(true).optional().describe('A probe or a 429, which spent no retry. Only the delivery log has these'),
} satisfies Shape<AttemptView>);

const need = z.object({
  operation: text,
  outcome: z.enum(OUTCOMES).optional(),
  condition: z.any().optional().describe('A Condition. Several are a group'),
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
    .object({
      cause: z.enum(HOLD_CAUSES),
      since: time,
      destinationId: z.string(),
      of: z.enum(['project', 'organisation', 'file']).describe('Whose destination it is'),
      lastError: text,
    })
    .optional()
    .describe("Why it waits in its destination's backlog"),
  heartbeat: z.object({ at: time, progress: z.number().optional(), message: text }).optional(),
  leaseUntil: time.optional().describe("When its worker's silence becomes a failed attempt"),
  previousRunId: text.describe('The run whose result a sequential stage got as previous'),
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
  cause: z.enum(FAILING_CAUSES).optional().describe('Why it is failing'),
  reason: text.describe('Why it is failing or down, in words'),
  pausedBy: z.enum(['operator', 'tenant']).optional(),
  failed: z.int().describe('How many of its stages recover would retry by default'),
  held: z.int().describe('About how many stages wait in its backlog'),
  oldestHeldAt: time.nullable(),
  lastDeliveredAt: time.nullable(),
  lastClaimAt: time.optional().describe('When a worker last asked a pull destination for work'),
  nextProbeAt: time.optional(),
  slowedTo: z.number().optional().describe('The deliveries a second to which a 429 has slowed it'),
  recentFailures: z.array(z.object({ at: time, runId: z.string(), status: z.int().optional(), error: z.string() })),
} satisfies Shape<Health>);

const trust = z.object({
  externalId: z.string().describe("With which Stagewire assumes this tenant's roles"),
  trustPolicy: object.describe('For the role of an sqs destination'),
});

const destination = z.object({
  ...trust.partial().shape,
  health: health.optional(),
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
  operations: texts.optional().describe('The only operations for which it claims, answers and reads media'),
  issuedBy: text.describe('The id of the token that issued it'),
  issuer: z.enum(['operator', 'tenant']).describe("A tenant's reaches only that tenant's own destinations"),
  state: z.enum(['active', 'expired', 'revoked']),
  createdAt: time,
  expiresAt: time.optional(),
  revokedAt: time.optional(),
} satisfies Shape<TokenView>;

const device = z.object({
  deviceKey: z.string(),
  deviceName: text,
  siteIds: texts.optional(),
  groupIds: texts.optional(),
});

const delivery = {
  runId: z.string(),
  ...summary.tenant.shape,
  operation: z.string(),
  key: summary.key,
  device: z.object({ key: text, name: text }),
  workflow: summary.workflow,
  dispatchedAt: time,
  endedAt: time.optional(),
  state: z.enum(DELIVERY_STATES),
  reason: z.string().nullable().describe('Why it did not resolve'),
  attempts: z.array(attempt),
} satisfies Shape<DeliveryView>;

const problems = z.array(z.object({ path: z.string().describe('Such as stages[0].operation'), message: z.string() }));
const verdicts = z.array(z.object({ holds: z.boolean(), reason: z.string() }));
const params = z.array(
  z.object({
    name: z.string(),
    label: text,
    type: z.enum(PARAM_TYPES),
    required: z.boolean(),
    default: z.union([z.string(), z.number(), z.boolean()]).optional(),
    options: texts.optional(),
  }),
);

const workflow = z
  .looseObject({
    key: z.string(),
    id: z.string(),
    version: z.int(),
    owner: z.enum(OWNERS),
    updatedAt: time,
    problems: problems.describe('Why it opens no run: the operator has closed something that it uses'),
    warnings: problems,
  } satisfies Shape<WorkflowView>)
  .describe('With the keys of its WorkflowDefinition, as they were written');

export const RESPONSES = {
  Catalog: z.object({
    operations: z.array(z.object({ operation: z.string(), description: z.string(), params, maxTimeout: z.string() })),
    paths: texts,
    ownStages: z
      .object({ fields: texts, video: z.boolean(), params, maxTimeout: z.string() })
      .optional()
      .describe('Present if the tenant may name x-* stages'),
  } satisfies Shape<Catalog>),
  Workflow: workflow,
  Workflows: z.object({
    definitions: z.array(workflow),
    ofOrganisation: z.array(workflow).optional().describe('For a project. Each applies unless the project has its key'),
  }),
  Explanation: z.object({
    id: z.string(),
    name: z.string(),
    runId: z.string(),
    triggered: z.boolean(),
    reason: z.string(),
    triggers: verdicts,
    stages: z.array(
      z.object({
        operation: z.string(),
        fires: z.boolean(),
        waitsFor: texts,
        reason: z.string(),
        needs: verdicts,
        gates: texts.optional(),
        invocation: object.optional(),
      }),
    ),
    warnings: problems,
  }),
  Recordings: z.object({
    recordings: z.array(z.object(summary).pick({ key: true, recordingTimestamp: true, device: true, tenant: true })),
  }),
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
    runs: z.array(
      z.object({
        ...summary,
        reason: text.describe('Why a failed run failed'),
        waitsFor: text.describe('What a running run waits for'),
      }),
    ),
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
    artifacts: z.array(z.object({ operation: z.string(), name: z.string(), size: z.int(), replay: text })),
    description: text,
    star: z.boolean().optional(),
    tagNames: texts.optional(),
    eventNames: texts.optional(),
    markerNames: texts.optional(),
    nextCursor: text,
  }),
  Erased: z.object({
    key: z.string(),
    runs: z.int().describe('How many this request deleted'),
    blocks: z.int().describe('How many this request deleted'),
  }),
  MarkerPage: z.object({
    markers: z.array(object.describe('A marker, with its mediaKeys and the runId and operation that last wrote it')),
    nextCursor: z.string().nullable(),
  }),
  Lease: z.object({ leaseUntil: time.nullable().describe('Null where the destination has no heartbeatTimeout') }),
  Claims: z.object({
    claims: z.array(
      z.object({
        invocation: object,
        dispatchId: z.string().describe('It names this claim'),
        recordedAt: z.number().describe("The recording's start, in Unix seconds"),
        origin: z.enum(['automatic', 'manual', 'replay']),
        leaseUntil: time.nullable(),
      }),
    ),
  }),
  Recovered: z.object({ retried: z.int(), nextCursor: z.string().nullable() }),
  Overview: z.object({ destinations: z.array(destination), nextCursor: z.string().nullable() }),
  Destination: destination,
  Destinations: z.object({
    destinations: z.array(destination),
    operations: z.array(z.object({ operation: z.string(), fields: texts, video: z.literal(true).optional() })),
    trust,
    ofProjects: z.array(destination).optional().describe("For an organisation: its projects' own"),
    ofOrganisation: texts.optional().describe('For a project: the operations for which its organisation has one'),
  }),
  TestReport: z.object({
    outcome: z.enum(['delivered', 'failed']),
    status: z.int().optional(),
    error: text,
    video: z.enum(['sample', 'recording']).optional().describe('What its signed URL led to'),
    durationMs: z.number(),
  } satisfies Shape<TestReport>),
  Delivery: z.object(delivery),
  DeliveryPage: z.object({ deliveries: z.array(z.object(delivery)), nextCursor: z.string().nullable() }),
  WholeDelivery: z.object({
    ...delivery,
    invocation: object.nullable(),
    output: object.nullable().describe("The worker's own"),
    omitted: texts.optional().describe('The members that did not fit in the answer'),
  }),
  TenantPage: z.object({ tenants: z.array(summary.tenant), nextCursor: z.string().nullable() }),
  Limits: z.object({
    runsPerDay: z.int().nullable(),
    rateLimit: z.number().nullable(),
    destinations: z.int().nullable(),
    suspended: z.boolean(),
  } satisfies Shape<LimitsView>),
  UsagePage: z.object({
    usage: z.array(
      z.object({
        ...summary.tenant.shape,
        day: z.string().meta({ format: 'date' }),
        runs: z.int(),
        refused: z.int().describe('Queued hand-offs and uploads that a limit kept from opening runs'),
        stages: z.record(z.string(), z.int()),
        final: z.boolean().describe('Until then, the counts are at least these'),
      } satisfies Shape<UsageView>),
    ),
    nextCursor: z.string().nullable(),
  }),
  Device: device,
  DevicePage: z.object({ devices: z.array(device), nextCursor: z.string().nullable() }),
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
    problems: problems.optional().describe('For invalid_workflow: each mistake'),
  }),
};

export type MediaView = z.infer<typeof RESPONSES.Media>;
export type RunPageView = z.infer<typeof RESPONSES.RunPage>;
