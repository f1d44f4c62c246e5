import { Agent } from 'node:http';
import { SQSClient } from '@aws-sdk/client-sqs';
import { SECOND } from '../contract/duration.ts';
import { VARIABLES } from '../platform/variables.ts';
import type { LocalCloud } from './cloud.ts';
import type { Deployment } from './deployment.ts';
import { createFunctions, type FunctionEvents, type Functions } from './functions.ts';
import { localAws } from './identity.ts';
import type { Manner } from './manner.ts';
import { poll, release } from './poller.ts';

/** The access key id of the pollers, which on AWS are Lambda's own. */
export const POLLER = 'lambda';

export interface Runner {
  readonly functions: Functions;
  stop(): Promise<void>;
}

/** Does what Lambda and EventBridge do: feeds each function from its queues and its schedule. */
export async function startRunner(
  cloud: LocalCloud,
  deployment: Deployment,
  manner: Manner,
  events: FunctionEvents,
): Promise<Runner> {
  const environment = {
    AWS_ENDPOINT_URL: cloud.endpoint.url,
    [VARIABLES.allowLoopback]: '1',
    [VARIABLES.repairAfterMs]: String(manner.repairAfterMs),
    [VARIABLES.secretMaxAgeMs]: String(manner.secretMaxAgeMs),
  };
  const functions = createFunctions(deployment.functions, environment, events, manner.likeAws);
  // Every mapping holds a socket for its long poll, and the SDK's own pool has 50.
  const requestHandler = { httpAgent: new Agent({ keepAlive: true }) };
  const sqs = new SQSClient({
    ...localAws(cloud.endpoint.url, POLLER),
    requestHandler,
    md5: false,
    cacheMiddleware: true,
  });

  // Whatever the last runner had received is nobody's now.
  for (const { queueUrl, queueArn } of deployment.mappings) {
    await release(sqs, queueUrl, cloud.emulators.inFlight(queueArn.split(':').at(-1) ?? ''));
  }

  const stopping = new AbortController();
  const poller = { sqs, functions, likeAws: manner.likeAws, signal: stopping.signal };
  const pollers = deployment.mappings.map((mapping) => poll(poller, mapping));
  const timers = deployment.schedules.map(({ functionId, minutes }) => {
    let freeAt = 0;
    return setInterval(async () => {
      const startedAt = Date.now();
      if (startedAt < freeAt) return;
      freeAt = Number.POSITIVE_INFINITY;
      const event = {
        source: 'aws.events',
        'detail-type': 'Scheduled Event',
        time: new Date().toISOString(),
        detail: {},
      };
      // The next tick is the retry.
      await functions.invoke(functionId, event).catch(() => undefined);
      // Where minutes are short, a schedule rests between its turns, and leaves the machine to the work.
      freeAt = startedAt + Math.min(6 * (Date.now() - startedAt), 5 * SECOND);
    }, minutes * manner.minuteMs);
  });

  return {
    functions,
    async stop() {
      for (const timer of timers) clearInterval(timer);
      stopping.abort();
      await functions.stop();
      await Promise.all(pollers);
      sqs.destroy();
    },
  };
}
