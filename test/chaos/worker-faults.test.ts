import { expect } from 'vitest';
import { until } from '../support/until.ts';
import { useInjection } from './injection.ts';
import { platformConfig, pull, respondWithResult } from './world.ts';

const rig = useInjection(platformConfig, (delivery, response) => respondWithResult(delivery, response, 'large'));
const { request, stored, ended, open, answer } = rig;
rig.longestWait = 1;

const claimed = (runId) =>
  until(async () => (await pull(rig.stack, rig.ledger)).some((invocation) => invocation.runId === runId), 30_000);

async function waiting() {
  const runId = await open('pulled');
  await until(async () => (await stored(runId))?.stages[0].held, 30_000);
  return runId;
}

const SCENARIOS = {
  async 'a claim, a heartbeat and a result'() {
    await rig.restart('api');
    const runId = await waiting();
    await claimed(runId);
    expect((await request('POST', `/workflows/runs/${runId}/stages/pulled/heartbeat`, { progress: 1 })).status).toBe(
      200,
    );
    await answer(runId, 'first', 'small', 'pulled');
    await ended(runId);
  },

  async 'a worker that falls silent'() {
    const runId = await waiting();
    await claimed(runId);
    await claimed(runId);
    await answer(runId, 'second', 'small', 'pulled');
    await ended(runId);
  },

  async 'a claim that is acknowledged'() {
    const runId = await open('handed');
    await until(async () => {
      const { claims } = (
        await request('POST', '/workflows/invocations/claim', { operation: 'handed', waitSeconds: 1 })
      ).body;
      for (const { invocation, dispatchId } of claims) {
        rig.ledger.deliveries.push({ invocation, text: JSON.stringify(invocation) });
        await request('POST', `/workflows/runs/${invocation.runId}/stages/handed/ack`, { dispatchId });
      }
      return (await stored(runId))?.endedAt;
    }, 30_000);
  },

  async 'a claim that waits in vain'() {
    expect(await pull(rig.stack, rig.ledger, { waitSeconds: 0.2 })).toEqual([]);
  },

  async 'a result in the response'() {
    await ended(await open('answered'));
  },
};

const OWN_CALLS = {
  'a claim, a heartbeat and a result':
    /^api (?!GetSecret)|^callback UpdateItem|^engine (PutItem held|UpdateItem notice)/,
  'a worker that falls silent': /^engine (GetItem|UpdateItem|SendMessage)$/,
  'a claim that is acknowledged': /^callback UpdateItem/,
  'a claim that waits in vain': / claims$/,
  'a result in the response': /^forwarder (PutObject|UpdateItem)$/,
};

rig.testEveryFault(SCENARIOS, (name) => OWN_CALLS[name]);
rig.testCoverage(/^api (?!GetSecret)/, 50, ['api UpdateItem claims', 'api UpdateItem count', 'engine PutItem held']);
