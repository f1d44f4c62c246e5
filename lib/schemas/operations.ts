import type { RouteName } from '../api/routes.ts';
import type { ProblemCode } from '../contract/problems.ts';
import { DELIVERY_STATES, HEALTH_STATES } from '../delivery/state-names.ts';
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE } from '../runs/filter.ts';
import { RUN_STATES } from '../workflow/run.ts';
import type { JsonSchema } from './json-schema.ts';
import type { RESPONSES } from './responses.ts';

export interface Parameter {
  readonly name: string;
  readonly in: 'path' | 'query' | 'header';
  readonly description: string;
  readonly required?: boolean;
  readonly schema: JsonSchema;
}

export interface Operation {
  readonly summary: string;
  readonly parameters?: readonly Parameter[];
  readonly body?:
    | 'Result'
    | 'Failure'
    | 'Heartbeat'
    | 'Acknowledgement'
    | 'ClaimRequest'
    | 'Recovery'
    | 'HandOff'
    | 'DestinationSettings'
    | 'DestinationPatch'
    | 'DeviceSettings'
    | 'Rotation'
    | 'TestRequest'
    | 'LimitSettings'
    | 'ReplayRequest'
    | 'WorkflowDefinition'
    | 'ExplainRequest'
    | 'TokenRequest';
  /** By status: what it means, and its body's schema or media type. */
  readonly answers: Readonly<Record<number, readonly [string, (keyof typeof RESPONSES | `${string}/${string}`)?]>>;
  /** Besides those of a token, a run's id and a body. */
  readonly problems?: readonly ProblemCode[];
}

const IF_MATCH: Parameter = {
  name: 'If-Match',
  in: 'header',
  description: 'The version that the change is based on',
  schema: { type: 'string' },
};

function query(name: string, description: string, schema: JsonSchema = { type: 'string' }): Parameter {
  return { name, in: 'query', description, schema };
}

const TIME = 'an ISO 8601 time, Unix seconds, or an age such as 15m';
const cursor = query('cursor', 'The nextCursor of the page before');
const limit = query('limit', `A page holds at most ${MAX_PAGE_SIZE}`, {
  type: 'integer',
  minimum: 1,
  default: DEFAULT_PAGE_SIZE,
});
const WHICH_DELIVERY = [
  query('projectId', 'The project, if several have a run with this id'),
  query('stage', 'The operation, if several of the run go to this destination'),
];
const SETTLING: ProblemCode[] = ['stage_not_dispatched', 'not_callback_stage', 'result_conflict', 'stage_closed'];

/** What the table of routes does not say about each. */
export const OPERATIONS: Record<RouteName, Operation> = {
  postResult: {
    summary: "Post a stage's result",
    body: 'Result',
    answers: {
      202: ['This is the first result, and it can no longer be lost', 'Receipt'],
      200: ['The same output was already accepted', 'Receipt'],
    },
    problems: ['invalid_result', 'invalid_channels', 'invalid_block', ...SETTLING],
  },
  postFailure: {
    summary: 'Give up on a stage',
    body: 'Failure',
    answers: { 202: ['The stage has failed', 'Receipt'], 200: ['The same failure was already accepted', 'Receipt'] },
    problems: ['invalid_failure', ...SETTLING],
  },
  postHeartbeat: {
    summary: 'Say that work on a stage goes on',
    body: 'Heartbeat',
    answers: { 200: ['The stage is open', 'Lease'] },
    problems: ['stage_not_dispatched', 'not_callback_stage', 'stage_closed'],
  },
  postAck: {
    summary: 'Resolve a claimed stage of completionMode: delivered',
    body: 'Acknowledgement',
    answers: { 202: ['The stage is resolved', 'Receipt'], 200: ['It was resolved already', 'Receipt'] },
    problems: ['stage_not_dispatched', 'not_claimed_stage', 'stage_closed'],
  },
  claimInvocations: {
    summary: "Take invocations from a pull destination's backlog",
    body: 'ClaimRequest',
    answers: { 200: ['The claims, about oldest first; none if nothing came in time', 'Claims'] },
    problems: ['destination_not_found'],
  },
  pauseDestination: {
    summary: "Hold a destination's stages",
    answers: { 200: ['It is paused', 'Destination'] },
    problems: ['destination_not_found'],
  },
  resumeDestination: {
    summary: 'End a pause, and try now whatever waits',
    answers: { 200: ['It is not paused', 'Destination'] },
    problems: ['destination_not_found', 'paused_by_operator'],
  },
  recoverDestination: {
    summary: "Retry a destination's failed and timed-out stages",
    body: 'Recovery',
    answers: { 200: ['How many this request retried', 'Recovered'] },
    problems: ['destination_not_found', 'invalid_query'],
  },
  listDeliveries: {
    summary: "List a destination's deliveries, newest first",
    parameters: [
      query('key', "A recording's key"),
      query('device', "A device's key"),
      query('state', 'Only deliveries in this state', { type: 'string', enum: [...DELIVERY_STATES] }),
      query('since', `Runs that began from then: ${TIME}`),
      query('until', `Runs that began before then: ${TIME}`),
      limit,
      cursor,
    ],
    answers: { 200: ['A page of deliveries', 'DeliveryPage'] },
    problems: ['destination_not_found', 'invalid_query'],
  },
  getDelivery: {
    summary: 'Read a delivery, with its invocation and its output',
    parameters: WHICH_DELIVERY,
    answers: { 200: ['The delivery', 'WholeDelivery'] },
    problems: ['destination_not_found', 'delivery_not_found', 'invalid_query'],
  },
  retryDelivery: {
    summary: 'Retry a stage that failed, timed out or had no destination',
    parameters: WHICH_DELIVERY,
    answers: { 202: ['It waits to be delivered', 'Delivery'] },
    problems: ['destination_not_found', 'delivery_not_found', 'invalid_query', 'not_retryable'],
  },
  listTenants: {
    summary: "List every tenant, or an organisation's projects",
    parameters: [limit, cursor],
    answers: { 200: ['A page of tenants', 'TenantPage'] },
    problems: ['invalid_query'],
  },
  getLimits: { summary: "Read an organisation's limits", answers: { 200: ['Its limits', 'Limits'] } },
  putLimits: {
    summary: "Replace an organisation's limits",
    body: 'LimitSettings',
    answers: { 200: ['Its limits', 'Limits'] },
  },
  getUsage: {
    summary: "Read a month's runs and stages, by tenant and day",
    parameters: [query('month', 'Such as 2026-09. Default: this one, in UTC'), limit, cursor],
    answers: { 200: ['A page of days', 'UsagePage'] },
    problems: ['invalid_query'],
  },
  getOverview: {
    summary: "Read every destination's health, the worst first",
    parameters: [
      query('state', 'Only destinations in this state', { type: 'string', enum: [...HEALTH_STATES] }),
      limit,
      cursor,
    ],
    answers: { 200: ['A page of destinations', 'Overview'] },
    problems: ['invalid_query'],
  },
  getSignedUrl: {
    summary: 'Get a fresh URL of the recording, while the stage is open',
    answers: { 200: ['A presigned URL', 'SignedUrl'] },
    problems: ['signed_url_not_enabled', 'stage_not_dispatched', 'stage_closed'],
  },
  startRuns: {
    summary: 'Hand off a recording',
    parameters: [
      {
        name: 'Idempotency-Key',
        in: 'header',
        description: 'Makes a repeated manual launch open no second run',
        schema: { type: 'string' },
      },
      {
        name: 'traceparent',
        in: 'header',
        description: 'W3C Trace Context; gives the traceId of a hand-off that has none',
        schema: { type: 'string' },
      },
    ],
    body: 'HandOff',
    answers: { 202: ['The runs that it opened, readable at once', 'StartedRuns'] },
    problems: [
      'invalid_hand_off',
      'unknown_workflow',
      'workflow_disabled',
      'no_manual_trigger',
      'key_not_allowed',
      'idempotency_key_reused',
      'quota_exceeded',
    ],
  },
  listRuns: {
    summary: 'List runs, newest first',
    parameters: [
      query('state', 'Only runs in this state', { type: 'string', enum: [...RUN_STATES] }),
      query('workflowId', "A workflow's id, key or name"),
      query('key', "A recording's key"),
      query('device', "A device's key"),
      query('sourceRef', "The hand-off's sourceRef"),
      query('since', `Started at or after: ${TIME}`),
      query('until', `Started before: ${TIME}`),
      query('endedSince', `Ended at or after: ${TIME}`),
      limit,
      cursor,
    ],
    answers: { 200: ['A page of runs', 'RunPage'] },
    problems: ['invalid_query'],
  },
  getRun: { summary: 'Read a run', answers: { 200: ['The run, with its stages and attempts', 'Run'] } },
  getResult: {
    summary: "Read one stage's result",
    answers: { 200: ['The result', 'StageResult'] },
    problems: ['result_not_found'],
  },
  retryStage: {
    summary: 'Retry a failed or timed-out stage, under the same executionId',
    answers: { 202: ['The stage is open again', 'RunSummary'] },
    problems: ['not_retryable'],
  },
  cancelRun: {
    summary: 'Cancel a run',
    answers: { 200: ['The run is cancelled', 'RunSummary'] },
    problems: ['run_ended'],
  },
  replayRun: {
    summary: "Launch a workflow as a trial, on this run's recording and inputs",
    body: 'ReplayRequest',
    answers: {
      202: ['The run of this workflow, recording and label', 'StartedRuns'],
      200: ['A dry run', 'StartedRuns'],
    },
    problems: ['invalid_replay', 'unknown_workflow', 'workflow_disabled', 'no_manual_trigger'],
  },
  eraseMedia: {
    summary: "Erase a recording's runs, results and blocks, but not its video",
    parameters: [{ ...query('key', "The recording's key"), required: true }],
    answers: { 202: ['The erasure is stored, and will be finished', 'Erased'] },
    problems: ['invalid_query'],
  },
  getMedia: {
    summary: 'Read what stages have stored for a recording',
    parameters: [{ ...query('key', "The recording's key"), required: true }, cursor],
    answers: { 200: ['Its markers, detections, artifacts and patched fields', 'Media'] },
    problems: ['invalid_query'],
  },
  listMarkers: {
    summary: 'Search markers, by their start',
    parameters: [
      query('device', "A device's key"),
      query('name', "A marker's name"),
      query('replay', "A replay's label, or none for live markers"),
      query('from', `Starting at or after: ${TIME}`),
      query('to', `Starting before: ${TIME}`),
      limit,
      cursor,
    ],
    answers: { 200: ['A page of markers', 'MarkerPage'] },
    problems: ['invalid_query'],
  },
  getMediaUrl: {
    summary: 'Get a URL of a recording on which the tenant has a run or a block, or of its artifact',
    parameters: [
      { ...query('key', "The recording's key"), required: true },
      query('artifact', 'As operation/name'),
      query('replay', 'The label of the replay that stored the artifact'),
    ],
    answers: { 200: ['A presigned URL, good for 15 minutes', 'SignedUrl'] },
    problems: ['invalid_query', 'recording_not_found', 'artifact_not_found', 'operation_not_allowed'],
  },
  listDevices: {
    summary: "List the project's devices, by their keys",
    parameters: [query('limit', `A page holds at most ${MAX_PAGE_SIZE}`, { type: 'integer', minimum: 1 }), cursor],
    answers: { 200: ['A page of devices', 'DevicePage'] },
    problems: ['invalid_query'],
  },
  getDevice: { summary: 'Read a device', answers: { 200: ['The device', 'Device'] }, problems: ['device_not_found'] },
  putDevice: {
    summary: "Store what fills in a device's hand-offs and uploads",
    body: 'DeviceSettings',
    answers: { 201: ['It is created', 'Device'], 200: ['It is replaced', 'Device'] },
  },
  deleteDevice: { summary: 'Delete a device', answers: { 204: ['It is deleted'] }, problems: ['device_not_found'] },
  getCatalog: {
    summary: "Read what the tenant's own workflows may use",
    answers: { 200: ['The catalogue', 'Catalog'] },
  },
  listWorkflows: { summary: "List the tenant's own workflows", answers: { 200: ['The workflows', 'Workflows'] } },
  getWorkflow: {
    summary: "Read one of the tenant's workflows",
    answers: { 200: ['The workflow, with its version as the ETag', 'Workflow'] },
    problems: ['workflow_not_found'],
  },
  putWorkflow: {
    summary: "Store a workflow of the tenant's own",
    parameters: [IF_MATCH, { ...IF_MATCH, name: 'If-None-Match', description: '*, to create it only' }],
    body: 'WorkflowDefinition',
    answers: { 201: ['It is created', 'Workflow'], 200: ['It is replaced by a new version', 'Workflow'] },
    problems: ['invalid_workflow', 'limit_reached', 'version_mismatch'],
  },
  deleteWorkflow: {
    summary: 'Delete a workflow. Its open runs go on',
    parameters: [IF_MATCH],
    answers: { 204: ['It is deleted'] },
    problems: ['workflow_not_found', 'version_mismatch'],
  },
  explainWorkflow: {
    summary: 'Say what a definition would do with a recording or a hand-off, and run nothing',
    body: 'ExplainRequest',
    answers: { 200: ['What would fire, and why', 'Explanation'] },
    problems: ['invalid_workflow', 'invalid_hand_off', 'recording_not_found'],
  },
  listRecordings: {
    summary: 'List the recordings of the latest runs, to try a definition on',
    answers: { 200: ['The recordings, newest first', 'Recordings'] },
  },
  listDestinations: {
    summary: "List the tenant's destinations, and the operations that are open to it",
    answers: { 200: ['The destinations, without their secrets', 'Destinations'] },
  },
  getDestination: {
    summary: 'Read a destination',
    answers: { 200: ['The destination, without its secrets', 'Destination'] },
    problems: ['destination_not_found'],
  },
  putDestination: {
    summary: 'Set the destination for an operation',
    body: 'DestinationSettings',
    answers: {
      201: ["It is created. A webhook's signingSecret is shown this once", 'Destination'],
      200: ['It is replaced, and keeps its signing secret', 'Destination'],
    },
    problems: ['invalid_destination', 'operation_not_found', 'limit_reached', 'quota_exceeded', 'paused_by_operator'],
  },
  patchDestination: {
    summary: 'Change some keys of a destination',
    body: 'DestinationPatch',
    answers: { 200: ['It is changed', 'Destination'] },
    problems: ['invalid_destination', 'destination_not_found'],
  },
  deleteDestination: {
    summary: 'Delete a destination',
    answers: { 204: ['It is deleted, and the stages that wait for it fail'] },
    problems: ['destination_not_found', 'paused_by_operator'],
  },
  testDestination: {
    summary: "Send a sample invocation, or a run's again",
    body: 'TestRequest',
    parameters: WHICH_DELIVERY,
    answers: { 200: ['How it went', 'TestReport'] },
    problems: [
      'destination_not_found',
      'delivery_not_found',
      'invalid_query',
      'operation_not_found',
      'paused_by_operator',
      'too_many_tests',
    ],
  },
  rotateSecret: {
    summary: "Make a webhook's next signing secret",
    body: 'Rotation',
    answers: { 200: ['The new secret, shown this once', 'SigningSecret'] },
    problems: ['invalid_destination', 'destination_not_found', 'not_signed', 'limit_reached'],
  },
  createToken: {
    summary: 'Issue a token for the tenant',
    body: 'TokenRequest',
    answers: { 201: ['The token, shown this once', 'IssuedToken'] },
    problems: ['scope_not_allowed', 'operation_not_allowed', 'limit_reached'],
  },
  listTokens: {
    summary: 'List the tokens that this one could have issued, oldest first',
    parameters: [query('limit', `A page holds at most ${MAX_PAGE_SIZE}`, { type: 'integer', minimum: 1 }), cursor],
    answers: { 200: ['A page of tokens', 'TokenPage'] },
    problems: ['invalid_query'],
  },
  getOwnToken: {
    summary: "Read the request's own token: its tenant, scopes and expiry",
    answers: { 200: ['Its record', 'Token'] },
  },
  revokeToken: {
    summary: 'Revoke a token at once',
    parameters: [query('issued', 'Also revoke the tokens that it issued', { type: 'boolean', default: false })],
    answers: { 204: ['It is revoked'] },
    problems: ['token_not_found', 'invalid_query'],
  },
  getOpenApi: { summary: 'Read this description', answers: { 200: ['An OpenAPI document', 'application/json'] } },
  getConsole: { summary: 'Open the console', answers: { 200: ['The page, which asks for a token', 'text/html'] } },
};
