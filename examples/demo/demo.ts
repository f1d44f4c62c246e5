// `npm start`: the whole journey of one recording, on the local stack.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatLogLine } from '../../lib/cli/log-line.ts';
import { note, paint } from '../../lib/cli/output.ts';
import { untilStopped } from '../../lib/cli/signals.ts';
import { formatTimeline } from '../../lib/cli/timeline.ts';
import { loadConfig } from '../../lib/config/load.ts';
import { messageOf } from '../../lib/contract/errors.ts';
import { SCOPES } from '../../lib/contract/scopes.ts';
import { localAws } from '../../lib/local/identity.ts';
import { startLocalStack } from '../../lib/local/stack.ts';
import { connectTo } from '../../lib/operator/connection.ts';
import type { RunView } from '../../lib/runs/view.ts';
import { issueToken } from '../../lib/tokens/issue.ts';
import { startWorker } from './worker.ts';

const ROOT = join(import.meta.dirname, '../..');
const DATA_DIR = process.argv[2] ?? join('.stagewire', 'demo');
const PATIENCE_MS = 60_000;

let steps = 0;
function step(title: string, detail?: unknown): void {
  console.log(`\n${paint('bold', `${++steps}. ${title}`)}`);
  if (detail) console.log(typeof detail === 'string' ? detail : JSON.stringify(detail, null, 2));
}

function log({ name }: { name: string }, line: string): void {
  const text = /"level":"(WARN|ERROR)"/.test(line) && formatLogLine(name, line);
  if (text) note(text);
}

async function demo(cleanUp: AsyncDisposableStack): Promise<void> {
  step('Starting the local stack and an example worker');
  const stack = await startLocalStack({ dataDir: DATA_DIR, port: 0, inMemory: true, events: { log } });
  cleanUp.defer(stack.stop);
  const credentials = { apiUrl: stack.apiUrl, token: '' };
  const worker = await startWorker(credentials, step);
  cleanUp.defer(worker.stop);

  const overlay = join(DATA_DIR, 'worker.json');
  mkdirSync(DATA_DIR, { recursive: true });
  writeFileSync(
    overlay,
    JSON.stringify({ forwarder: { integrations: { acme: { destinations: { analyse: { url: worker.url } } } } } }),
  );
  const { deployment } = await stack.deploy(
    loadConfig({ files: [join(ROOT, 'stagewire.yaml'), overlay], target: 'local', env: {} }),
  );
  console.log(`The API is at ${stack.apiUrl}, and the worker at ${worker.url}.`);

  const { tokens, tokenKeys } = connectTo(deployment.outputs, localAws(stack.cloud.endpoint.url));
  const tenant = { organisationId: 'acme', projectId: 'acme' };
  credentials.token = (
    await issueToken(tokens, tokenKeys, { name: 'worker', tenant, scopes: ['workflow-runs.update'] })
  ).token;
  const { token } = await issueToken(tokens, tokenKeys, { name: 'demo', tenant, scopes: SCOPES, keyPrefix: '' });
  const api = async <T>(path: string, body?: string): Promise<T> => {
    const response = await fetch(stack.apiUrl + path, {
      method: body ? 'POST' : 'GET',
      body,
      headers: { authorization: `Bearer ${token}` },
    });
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return (await response.json()) as T;
  };

  step('Handing off a recording in which the classifier saw two people and a car', 'examples/hand-off.json');
  const { runs } = await api<{ runs: RunView[] }>(
    '/workflows/runs',
    readFileSync(join(ROOT, 'examples/hand-off.json'), 'utf8'),
  );
  const path = `/workflows/runs/${runs[0]?.runId}`;
  let run = await api<RunView>(path);
  for (const started = Date.now(); run.state === 'running' && Date.now() - started < PATIENCE_MS; await sleep(50)) {
    run = await api<RunView>(path);
  }
  if (run.state !== 'completed') throw new Error(`the run did not complete:\n${formatTimeline(run)}`);

  await worker.answered;
  step(
    'The downstream stage "flag" read that result, and starred the recording',
    await api(`/media?key=${encodeURIComponent(run.key)}`),
  );
  step('The finished run', formatTimeline(run));
  if (!process.stdout.isTTY) return;

  console.log(`
The stack stays up until Ctrl-C. In another terminal, try:

  npx stagewire runs list --data-dir ${DATA_DIR}
  npx stagewire runs show ${run.runId} --data-dir ${DATA_DIR}
  npx stagewire explain examples/hand-off.json

Or open ${stack.apiUrl}/console and sign in with this token:

${token}`);
  await untilStopped();
}

try {
  await using cleanUp = new AsyncDisposableStack();
  await demo(cleanUp);
} catch (error) {
  note(`error: ${messageOf(error)}`);
  process.exitCode = 1;
}
