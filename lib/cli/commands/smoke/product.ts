import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../../contract/duration.ts';
import type { RunAddress } from '../../../contract/messages.ts';
import type { Connection } from '../../../operator/connection.ts';
import { type Call, RUNS, type Session } from './call.ts';
import { POLL_MS } from './run.ts';

// The two ends at which a deployment meets the product around it: an upload comes in, and an event goes out.

export function uniqueName(): string {
  return `${Math.floor(Date.now() / 1000)}_${randomUUID()}`;
}

async function waitUntil(holds: () => Promise<boolean>, timeoutMs: number, otherwise: string): Promise<void> {
  for (const deadline = Date.now() + timeoutMs; !(await holds()); await sleep(POLL_MS)) {
    if (Date.now() > deadline) throw new Error(`after ${formatDuration(timeoutMs)}, ${otherwise}`);
  }
}

/** A run that has just ended cannot be cancelled, which is as good. */
async function cancel(call: Call, runId: string): Promise<void> {
  try {
    await call(200, 'POST', `${RUNS}/${runId}/cancel`);
  } catch (error) {
    if ((await call<{ state: string }>(200, 'GET', `${RUNS}/${runId}`)).state === 'running') throw error;
  }
}

/** Puts an object in the media bucket, and sees it open a run. The `*` keeps it off any real recording's key. */
export async function checkUpload(
  { call, pass }: Session,
  stack: Connection,
  template: string,
  timeoutMs: number,
): Promise<void> {
  const { MediaBucket: bucket, UploadsQueueArn } = stack.outputs;
  if (!template.includes('*'))
    throw new Error("--upload needs a * where the file's name goes, as in 'acme/gate/*.mp4'");
  if (!UploadsQueueArn) throw new Error('--upload needs media.uploads in the configuration');
  const key = template.replace('*', uniqueName());
  const list = async (filter: { state?: 'running' } = {}): Promise<{ runId: string }[]> =>
    (await call<{ runs: { runId: string }[] }>(200, 'GET', `${RUNS}?${new URLSearchParams({ key, ...filter })}`)).runs;
  await stack.objects.put(bucket, key, 'This is a smoke test, and no recording.');
  try {
    const why = `${key} has opened no run for this tenant; \`stagewire explain --upload KEY\` shows where it goes`;
    await waitUntil(async () => (await list()).length > 0, timeoutMs, why);
    pass(`the upload ${key} opened a run`);
    for (const { runId } of await list({ state: 'running' })) await cancel(call, runId);
  } finally {
    await stack.objects.remove(bucket, key);
  }
}

/** A run owes its events from the write that ends it until they are in the events queue. */
export async function checkEvent(
  { pass }: Session,
  stack: Connection,
  ended: RunAddress,
  timeoutMs: number,
): Promise<void> {
  if (!stack.eventTypes.includes('stagewire.run.ended')) return;
  await waitUntil(async () => !(await stack.runs.get(ended))?.events, timeoutMs, 'the run still owes its events');
  pass("the run's end was queued as an event");
}
