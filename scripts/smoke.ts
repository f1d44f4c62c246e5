// Takes one run through a deployment, and plays the customer's worker. `npm run smoke -- --help` lists the options.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { type Target, withStack } from '../lib/cli/connect.ts';
import { type StackOptions, withStackOptions } from '../lib/cli/options.ts';
import { EXIT, note, present } from '../lib/cli/output.ts';
import { HOUR, parseDuration } from '../lib/contract/duration.ts';
import { messageOf } from '../lib/contract/errors.ts';
import { RESULT_SCHEMA } from '../lib/contract/schema-names.ts';
import { SCOPES } from '../lib/contract/scopes.ts';
import { clip, printable } from '../lib/contract/text.ts';
import type { RunView, StageView } from '../lib/runs/view.ts';
import { INLINE_BYTES } from '../lib/store/documents.ts';
import { issueToken } from '../lib/tokens/issue.ts';

interface Options extends StackOptions {
  workflow: string;
  organisation: string;
  project?: string;
  apiUrl?: string;
  timeout: string;
  allowUndelivered?: boolean;
}

type Call = <T>(status: number, method: string, path: string, body?: object) => Promise<T>;

const RUNS = '/workflows/runs';
/** "review" fires the example's second stage. The padding sends the result through S3. */
const RESULT = { decision: 'review', because: 'this is a smoke test', padding: 'x'.repeat(INLINE_BYTES) };
const POLL_MS = 250;

const options = withStackOptions(new Command('npm run smoke --'))
  .description(
    'Launch one workflow, answer its callback stages, and see it complete. Its destinations really are called.',
  )
  .option('--workflow <key>', 'a workflow with a manual trigger', 'gate-check')
  .option('--organisation <id>', "the run's organisation", 'smoke-test')
  .option('--project <id>', "the run's project (default: the organisation's id)")
  .option('--api-url <url>', "where the API is reached (default: the stack's output)")
  .option('--timeout <duration>', 'how long the run may take', '2m')
  .option('--allow-undelivered', 'answer a stage whose destination cannot be reached, such as that of the example')
  .parse()
  .opts<Options>();

const passed: string[] = [];
function pass(check: string): void {
  passed.push(check);
  note(`ok  ${printable(check)}`);
}

/** Calls the API, and throws on any other status than the one expected. */
function caller(apiUrl: string, token: string): Call {
  return async (status, method, path, body) => {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(60_000) };
    const response = await fetch(apiUrl + path, request).catch((error: Error) => {
      throw new Error(`${apiUrl} cannot be reached: ${messageOf(error.cause ?? error)}`);
    });
    const text = await response.text();
    if (response.status === status) return JSON.parse(text);
    throw new Error(`${method} ${path} answered ${response.status}, not ${status}: ${clip(text, 500)}`);
  };
}

async function answer(call: Call, runId: string, { operation, attempts }: StageView): Promise<void> {
  const delivered = attempts.some(({ outcome }) => outcome === 'delivered');
  pass(`the forwarder ${delivered ? `delivered ${operation}` : `tried ${operation}: ${attempts.at(-1)?.error}`}`);
  const body = { schema: RESULT_SCHEMA, stage: { operation }, result: RESULT };
  await call(202, 'POST', `${RUNS}/${runId}`, body);
  await call(200, 'POST', `${RUNS}/${runId}`, body);
  pass(`the callback accepted a result for ${operation}, and recognised its repeat`);
}

function awaitsAnswer({ state, mode, attempts }: StageView): boolean {
  const sent = attempts.some(({ outcome }) => outcome === 'delivered' || options.allowUndelivered);
  return state === 'dispatched' && mode === 'callback' && sent;
}

function describe({ state, stages }: RunView): string {
  const lines = stages.map((stage) => {
    const cause = ['failed', 'timedOut'].includes(stage.state) ? stage.reason : stage.attempts.at(-1)?.error;
    return `${stage.operation} is ${stage.state}${cause ? ` (${cause})` : ''}`;
  });
  return `the run is ${state}: ${lines.join('; ')}`;
}

async function followRun(call: Call, timeoutMs: number): Promise<void> {
  const { runs } = await call<{ runs: { runId: string }[] }>(202, 'POST', RUNS, {
    operation: 'event',
    origin: 'manual',
    workflowId: options.workflow,
    key: `smoke-test/${Math.floor(Date.now() / 1000)}_${randomUUID()}.mp4`,
    device: { deviceKey: 'smoke-test' },
    inputs: { classify: { properties: ['person'], objectCount: 1, details: [] } },
  });
  const runId = runs[0]?.runId ?? '';
  pass(`the API opened run ${runId}`);
  for (const deadline = Date.now() + timeoutMs; ; await sleep(POLL_MS)) {
    const run = await call<RunView>(200, 'GET', `${RUNS}/${runId}`);
    if (run.state === 'completed') return pass(describe(run));
    if (run.state !== 'running') throw new Error(describe(run));
    if (Date.now() > deadline) {
      await call(200, 'POST', `${RUNS}/${runId}/cancel`).catch(() => note(`Run ${runId} could not be cancelled.`));
      throw new Error(`after ${options.timeout}, ${describe(run)}`);
    }
    for (const stage of run.stages.filter(awaitsAnswer)) await answer(call, runId, stage);
  }
}

async function smoke({ live, outputs, tokens, tokenKeys }: Target): Promise<void> {
  const timeoutMs = parseDuration(options.timeout);
  if (!timeoutMs) throw new Error('--timeout must be a duration such as 90s or 5m');
  if (!live) throw new Error('the local stack is not running; start it with `stagewire dev`');
  const apiUrl = (options.apiUrl ?? outputs.ApiUrl).replace(/\/$/, '');
  const { record, token } = await issueToken(tokens, tokenKeys, {
    name: 'smoke test',
    tenant: { organisationId: options.organisation, projectId: options.project ?? options.organisation },
    scopes: SCOPES,
    keyPrefix: 'smoke-test/',
    expiresAt: Date.now() + timeoutMs + HOUR,
    transient: true,
  });
  const call = caller(apiUrl, token);
  try {
    await followRun(call, timeoutMs);
  } finally {
    await tokens.save({ ...record, revokedAt: Date.now() });
  }
  await call(401, 'GET', RUNS);
  pass('the API refused a revoked token');
}

try {
  await withStack(options, smoke);
  present(options, { passed }, () => 'The smoke test passed.');
} catch (error) {
  note(`The smoke test failed: ${printable(messageOf(error))}`);
  process.exitCode = EXIT.failed;
}
