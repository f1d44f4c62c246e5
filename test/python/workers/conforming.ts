// Does what an invocation's `data.job` says. conforming.py is its twin.
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { createWorker, nodeHandler, PermanentError, poll } from '../../../lib/sdk/worker.ts';

const { env } = process;

async function work({ runId, data }, { heartbeat, signal, recordedAt, origin, signedUrl }) {
  const { job } = data;
  console.log(`started ${runId}`);
  if ('progress' in job) await heartbeat({ progress: job.progress, message: 'looking' });
  while (job.gate && !existsSync(job.gate) && !signal.aborted) await sleep(20);
  console.log(`left ${runId}`);
  if (job.raise) throw new (job.permanent ? PermanentError : Error)(job.raise);
  if (job.bytes) return { result: { text: 'x'.repeat(job.bytes) } };
  if (job.context) return { result: { recordedAt, origin, url: await signedUrl() } };
  return job.output;
}

const worker = createWorker(
  { callbackOrigin: env.STAGEWIRE_API_URL, token: env.STAGEWIRE_TOKEN, resultInResponse: 'RESULT_IN_RESPONSE' in env },
  work as never,
);

console.log('ready');
if (process.argv.includes('http')) {
  const options = { answerWithinMs: 200, concurrency: 2, retryAfterMs: 7000 };
  const server = createServer(nodeHandler(worker, { signingSecret: env.STAGEWIRE_SIGNING_SECRET, ...options }));
  server.listen(Number(env.PORT), '127.0.0.1');
  process.once('SIGTERM', () => server.close());
} else {
  const consumer = poll(worker, { operation: String(env.OPERATION), concurrency: 2, idleMs: 200 });
  process.once('SIGTERM', () => consumer.stop());
  await consumer.done;
}
