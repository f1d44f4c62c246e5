import { mock } from 'node:test';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { startHeartbeats } from '../../lib/sdk/worker/heartbeats.ts';
import { deliveryIn } from '../../lib/sdk/worker/invocation.ts';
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
const TEN_MINUTES = 600_000;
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
      pulled,
      slowWorker: await withSdkHeartbeats(configOf(), receiver),
      inResponse: await inResponse(configOf({ url: `${receiver.url}/answering`, resultInResponse: true })),
      otherDollarsPerMillion: {
        tenSilentMinutes: await tenSilentMinutes(configOf()),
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

/** When the SDK sends its heartbeats in ten minutes of work on a delivery with these headers, by a clock of our own. */
async function heartbeatTimes(headers) {
  const times = [];
  mock.timers.enable({ apis: ['setTimeout', 'Date'] });
  mock.method(performance, 'now', Date.now);
  const api = { heartbeat: async () => times.push(Date.now()) && { status: 200, body: { leaseUntil: null } } };
  const { stop } = startHeartbeats(api, [deliveryIn((name) => headers[name.toLowerCase()])]);
  for (; Date.now() < TEN_MINUTES; await Promise.resolve()) mock.timers.tick(100);
  stop();
  mock.reset();
  return times;
}

const FEW = { warmUp: 10, samples: 7 };

/** The waits are cut out. That hides no repair, since each heartbeat and the result come before the run is due. */
const withSdkHeartbeats = (config, receiver) =>
  withMeter(config, {}, async ({ stack, price, open, reached }) => {
    const delivered = async () => {
      const runId = await open();
      await reached(runId, ({ attempts }) => attempts[0]);
      return { runId, headers: receiver.of(runId)[0].headers };
    };
    const times = await heartbeatTimes((await delivered()).headers);
    async function work() {
      const { runId, headers } = await delivered();
      const body = { dispatchId: headers['stagewire-dispatch-id'] };
      for (const at of [...times, TEN_MINUTES]) {
        const { dueAt, startedAt } = await stack.stores.runs.get({ runId, tenant: TENANT });
        if (dueAt - startedAt <= at) throw new Error('the engine would have been woken, and this bill leaves that out');
        if (at < TEN_MINUTES) await stack.request('POST', `/workflows/runs/${runId}/stages/s0/heartbeat`, { body });
      }
      await stack.callback(runId, 's0', RESULT);
    }
    return (await price(work, FEW)).cost;
  });

/** What a long wait adds for a worker without heartbeats is one repair, so the wait itself is cut short. */
const tenSilentMinutes = (config) =>
  withMeter(config, { repairAfterMs: 500 }, async ({ stack, price, open, reached }) => {
    const sweeper = stack.live.deployment.functions.find(({ name }) => name === 'sweeper');
    async function work() {
      const runId = await open();
      await reached(runId, ({ attempts, dueAt }) => attempts[0] && dueAt < Date.now());
      await stack.live.functions.invoke(sweeper.id, {});
      await reached(runId, ({ stages }) => stages[0].dispatch.sent);
      await stack.callback(runId, 's0', RESULT);
    }
    return (await price(work, FEW)).cost;
  });

function pulling(config) {
  config.forwarder.integrations.test = { provider: 'pull', destinations: { hook: {} } };
  return withMeter(config, {}, async ({ stack, price, open, finished }) => {
    const claim = () => stack.request('POST', '/workflows/invocations/claim', { body: { operation: 's0' } });
    const run = await price(async () => {
      const runId = await open();
      await until(() => finished('engine') > 0);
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
