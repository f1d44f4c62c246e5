// `npm start`: the whole journey of one recording, on the local stack.

import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PutObjectCommand } from '@aws-sdk/client-s3';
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
import { createS3Client } from '../../lib/platform/s3.ts';
import type { RunView } from '../../lib/runs/view.ts';
import { issueToken } from '../../lib/tenants/issue-token.ts';
import { startProduct } from './product.ts';
import { startWorker } from './worker.ts';

const ROOT = join(import.meta.dirname, '../..');
const DATA_DIR = process.argv[2] ?? join('.stagewire', 'demo');
/** Six seconds of a gate, drawn by a program. */
const CLIP = 'examples/demo/clip.webm';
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

  const { tokens, tokenKeys, aws } = connectTo(deployment.outputs, localAws(stack.cloud.endpoint.url));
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

  const key = `acme/gate/${Math.floor(Date.now() / 1000)}_clip.webm`;
  step('Uploading a clip to the media bucket', key);
  const clip = { Key: key, Body: readFileSync(join(ROOT, CLIP)), ContentType: 'video/webm' };
  await createS3Client(aws).send(new PutObjectCommand({ Bucket: deployment.outputs.MediaBucket, ...clip }));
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

  npx stagewire upload ${CLIP} acme/dock/1790258400_clip.webm --data-dir ${DATA_DIR}
  npx stagewire runs list --data-dir ${DATA_DIR}
  npx stagewire markers list --organisation acme --data-dir ${DATA_DIR}
  npx stagewire runs show ${run.runId} --data-dir ${DATA_DIR}
  npx stagewire explain examples/hand-off.json

Or watch the clip in the console. This link signs you in:

${stack.apiUrl}/console#/runs/${run.runId}?token=${token}`);
  await untilStopped();
}

try {
  await using cleanUp = new AsyncDisposableStack();
  await demo(cleanUp);
} catch (error) {
  note(`error: ${messageOf(error)}`);
  process.exitCode = 1;
}
