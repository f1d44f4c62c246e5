import { setTimeout as sleep } from 'node:timers/promises';
import { createWorker, poll } from 'stagewire/worker';

const { STAGEWIRE_API_URL, STAGEWIRE_TOKEN, OPERATION = 'analyse', SECONDS_PER_OBJECT = '0' } = process.env;

const worker = createWorker(
  { callbackOrigin: STAGEWIRE_API_URL, token: STAGEWIRE_TOKEN },
  async ({ data }, { heartbeat, signal }) => {
    const seen = Array.isArray(data?.seen) ? data.seen : [];
    for (const [index, object] of seen.entries()) {
      await heartbeat({ progress: index / seen.length, message: `looking at the ${object}` });
      // Your model goes here. `signal` aborts when the run is cancelled or the stage times out.
      await sleep(Number(SECONDS_PER_OBJECT) * 1000, undefined, { signal });
    }
    return { result: { decision: seen.includes('person') ? 'review' : 'allow' } };
  },
);

const consumer = poll(worker, { operation: OPERATION });
console.log(`Claiming ${OPERATION}`);

process.once('SIGTERM', () => consumer.stop());
await consumer.done;
