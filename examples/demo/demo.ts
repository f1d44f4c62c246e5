// `npm start`: the whole journey of one recording, on the local stack.

import { mkdirSync, writeFileSync } from 'node:fs';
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
import { startProduct } from './product.ts';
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
  step("Starting the local stack, a customer's worker and the product's webhook");
  const stack = await startLocalStack({ dataDir: DATA_DIR, port: 0, inMemory: true, events: { log } });
  cleanUp.defer(stack.stop);
  const credentials = { apiUrl: stack.apiUrl, token: '' };
  const worker = await startWorker(credentials, step);
  cleanUp.defer(worker.stop);
  const product = await startProduct();
  cleanUp.defer(product.stop);

  const overlay = join(DATA_DIR, 'addresses.json');
  mkdirSync(DATA_DIR, { recursive: true });
  const integrations = {
    acme: { destinations: { analyse: { url: worker.url } } },
    product: { destinations: { events: { url: product.url } } },
  };
  writeFileSync(overlay, JSON.stringify({ forwarder: { integrations } }));
  const files = [join(ROOT, 'stagewire.yaml'), join(import.meta.dirname, 'stagewire.yaml'), overlay];
  const { deployment } = await stack.deploy(loadConfig({ files, target: 'local', env: {} }));
  console.log(`The API is at ${stack.apiUrl}, and the worker at ${worker.url}.`);

  const { tokens, tokenKeys, objects } = connectTo(deployment.outputs, localAws(stack.cloud.endpoint.url));
  const tenant = { organisationId: 'acme', projectId: 'acme' };
  credentials.token = (
    await issueToken(tokens, tokenKeys, { name: 'worker', tenant, scopes: ['workflow-runs.update'] })
  ).token;
  const { token } = await issueToken(tokens, tokenKeys, { name: 'demo', tenant, scopes: SCOPES, keyPrefix: '' });
  const api = async <T>(path: string): Promise<T> => {
    const response = await fetch(stack.apiUrl + path, {
      headers: { authorization: `Bearer ${token}` },
    });
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return (await response.json()) as T;
  };

  const key = `acme/gate/${Math.floor(Date.now() / 1000)}_clip.mp4`;
  step('Uploading a clip to the media bucket', key);
  await objects.put(deployment.outputs.MediaBucket, key, 'a person walks up to the gate');
  const event = await Promise.race([product.ended, sleep(PATIENCE_MS, undefined, { ref: false })]);
  if (!event) throw new Error('the run did not end');
  const run = await api<RunView>(`/workflows/runs/${event.data.runId}`);
  if (run.state !== 'completed') throw new Error(`the run did not complete:\n${formatTimeline(run)}`);

  await worker.answered;
  step('The downstream stage "flag" read that result, and left a marker', await api('/markers?device=gate'));
  step("The product's webhook received this event", event);
  step('The finished run', formatTimeline(run));
  if (!process.stdout.isTTY) return;

  console.log(`
The stack stays up until Ctrl-C. In another terminal, try:

  npx stagewire upload README.md acme/dock/1790258400_clip.mp4 --data-dir ${DATA_DIR}
  npx stagewire runs list --data-dir ${DATA_DIR}
  npx stagewire markers list --organisation acme --data-dir ${DATA_DIR}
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
