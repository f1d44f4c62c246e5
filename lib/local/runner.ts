import { Agent } from 'node:http';
import { SQSClient } from '@aws-sdk/client-sqs';
import { SECOND } from '../contract/duration.ts';
import { VARIABLES } from '../platform/variables.ts';
import type { LocalCloud } from './cloud.ts';
import type { Deployment } from './deployment.ts';
import { createFunctions, type FunctionEvents, type Functions } from './functions.ts';
import { localAws } from './identity.ts';
import { poll, release } from './poller.ts';

/** Shorter waits than a deployment's, so that a timeout or a repair shows within seconds. */
export interface Pace {
  /** How long a schedule's minute lasts. */
  readonly minuteMs: number;
  readonly repairAfterMs: number;
  readonly secretMaxAgeMs: number;
}

export const LOCAL_PACE: Pace = { minuteMs: SECOND, repairAfterMs: 10 * SECOND, secretMaxAgeMs: 2 * SECOND };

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
  pace: Pace,
  events: FunctionEvents,
): Promise<Runner> {
  const environment = {
    AWS_ENDPOINT_URL: cloud.endpoint.url,
    [VARIABLES.allowLoopback]: '1',
    [VARIABLES.repairAfterMs]: String(pace.repairAfterMs),
    [VARIABLES.secretMaxAgeMs]: String(pace.secretMaxAgeMs),
  };
  const functions = createFunctions(deployment.functions, environment, events);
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
  const pollers = deployment.mappings.map((mapping) => poll(sqs, mapping, functions, stopping.signal));
  const timers = deployment.schedules.map(({ functionId, minutes }) => {
    let busy = false;
    return setInterval(async () => {
      if (busy) return;
      busy = true;
      const event = {
        source: 'aws.events',
        'detail-type': 'Scheduled Event',
        time: new Date().toISOString(),
        detail: {},
      };
      // The next tick is the retry.
      await functions.invoke(functionId, event).catch(() => undefined);
      busy = false;
    }, minutes * pace.minuteMs);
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
