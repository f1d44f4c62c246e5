import type { ProblemCode } from '../contract/problems.ts';
import type { RouteName } from '../functions/api/routes.ts';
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
  readonly body?: 'Result' | 'Failure' | 'HandOff';
  /** By status: what it means, and its body's schema or media type. */
  readonly answers: Readonly<Record<number, readonly [string, keyof typeof RESPONSES | `${string}/${string}`]>>;
  /** Besides those of a token, a run's id and a body. */
  readonly problems?: readonly ProblemCode[];
}

function query(name: string, description: string, schema: JsonSchema = { type: 'string' }): Parameter {
  return { name, in: 'query', description, schema };
}

const cursor = query('cursor', 'The nextCursor of the page before');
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
    ],
  },
  listRuns: {
    summary: 'List runs, newest first',
    parameters: [
      query('state', 'Only runs in this state', { type: 'string', enum: [...RUN_STATES] }),
      query('workflowId', "A workflow's id, key or name"),
      query('key', "A recording's key"),
      query('since', 'An ISO 8601 time, Unix seconds, or an age such as 15m'),
      query('limit', `A page holds at most ${MAX_PAGE_SIZE}`, {
        type: 'integer',
        minimum: 1,
        default: DEFAULT_PAGE_SIZE,
      }),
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
  getMedia: {
    summary: 'Read what stages have stored for a recording',
    parameters: [{ ...query('key', "The recording's key"), required: true }, cursor],
    answers: { 200: ['Its markers, detections and patched fields', 'Media'] },
    problems: ['invalid_query'],
  },
  getOpenApi: { summary: 'Read this description', answers: { 200: ['An OpenAPI document', 'application/json'] } },
  getConsole: { summary: 'Open the console', answers: { 200: ['The page, which asks for a token', 'text/html'] } },
};
