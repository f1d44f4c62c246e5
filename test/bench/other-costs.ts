import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { backOff } from '../../lib/sdk/worker/waiting.ts';
import { handOff, resultBody, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { until } from '../support/until.ts';
import { idleMonth } from './idle.ts';
import { startMeter } from './meter.ts';
import { MINUTES_A_MONTH } from './prices.ts';
import { benchConfig, chain, documentOf, sum } from './rig.ts';

// The usual run, with other kinds of worker. Each figure is dollars for a million.

const RESULT = { result: { decision: 'allow' } };
/** The SDK sends one after half a second, and then one a minute. */
const HEARTBEATS_IN_TEN_MINUTES = 10;
/** The default `idleMs` of `poll`. */
const IDLE_MS = 5000;

export async function measureOtherCosts(usualCost) {
  const receiver = await startReceiver(({ path }, response) => {
    if (path === '/answering') response.writeHead(200).end(JSON.stringify(resultBody('s0', RESULT)));
  });
  const configOf = (destination) => benchConfig(receiver.url, { one: chain(1) }, {}, destination);
  try {
    const { pulled, idleWorker } = await pulling(configOf());
    return {
      inResponse: await inResponse(configOf({ url: `${receiver.url}/answering`, resultInResponse: true })),
      otherDollarsPerMillion: {
        ...(await tenMinutes(configOf())),
        pulled,
        event: (await withEvent(configOf())) - usualCost,
      },
      dollarsPerMonth: { idleWorker, ...(await idleMonth()) },
    };
  } finally {
    await receiver.stop();
  }
}

async function withMeter(config, pace, use) {
  const meter = await startMeter(config, pace);
  const { stack } = meter;
  async function open() {
    const body = handOff({ device: { deviceKey: 'one' }, inputs: { classify: documentOf(1024) } });
    await stack.enqueue(body);
    return automaticRunId(body.key, TENANT.organisationId, workflowIdOf('one'));
  }
  const reached = (runId, holds) =>
    until(async () => {
      const run = await stack.stores.runs.get({ runId, tenant: TENANT });
      return run && holds(run);
    });
  try {
    return await use({ ...meter, open, reached });
  } finally {
    await stack.stop();
  }
}

const inResponse = (config) =>
  withMeter(
    config,
    {},
    async ({ price, open, reached }) => (await price(async () => reached(await open(), ({ endedAt }) => endedAt))).cost,
  );

/** What a long wait adds is one repair and its heartbeats, so the wait itself is cut short. */
const tenMinutes = (config) =>
  withMeter(config, { repairAfterMs: 500 }, async ({ stack, price, open, reached }) => {
    const sweeper = stack.live.deployment.functions.find(({ name }) => name === 'sweeper');
    const work = (heartbeats) => async () => {
      const runId = await open();
      await reached(runId, ({ attempts, dueAt }) => attempts[0] && dueAt < Date.now());
      await stack.live.functions.invoke(sweeper.id, {});
      await reached(runId, ({ stages }) => stages[0].dispatch.sent);
      for (let n = 0; n < heartbeats; n++) {
        await stack.request('POST', `/workflows/runs/${runId}/stages/s0/heartbeat`, { body: { progress: n / 10 } });
      }
      await stack.callback(runId, 's0', RESULT);
    };
    const few = { warmUp: 10, samples: 7 };
    return {
      tenMinutes: (await price(work(0), few)).cost,
      tenMinutesWithHeartbeats: (await price(work(HEARTBEATS_IN_TEN_MINUTES), few)).cost,
    };
  });

function pulling(config) {
  config.forwarder.integrations.test = { provider: 'pull', destinations: { hook: {} } };
  return withMeter(config, {}, async ({ stack, price, open, reached }) => {
    const claim = () => stack.request('POST', '/workflows/invocations/claim', { body: { operation: 's0' } });
    const run = await price(async () => {
      const runId = await open();
      await reached(runId, ({ stages }) => stages[0].held);
      await claim();
      await stack.callback(runId, 's0', RESULT);
    });
    const meanPause = sum(Array.from({ length: 1000 }, () => backOff(100, IDLE_MS))) / 1000;
    const claimsAMonth = (MINUTES_A_MONTH * 60_000) / meanPause;
    return { pulled: run.cost, idleWorker: ((await price(claim)).cost * claimsAMonth) / 1e6 };
  });
}

/** The usual run, whose end goes to a webhook. */
function withEvent(config) {
  const events = { integration: 'test', destination: 'hook', types: ['stagewire.run.ended'] };
  return withMeter({ ...config, events }, {}, async ({ stack, price, open, reached, finished }) => {
    const work = async () => {
      const runId = await open();
      await reached(runId, ({ attempts }) => attempts[0]);
      await stack.callback(runId, 's0', RESULT);
      await until(() => finished('forwarder') === 2);
    };
    return (await price(work)).cost;
  });
}
