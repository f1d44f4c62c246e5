import { beforeAll, expect } from 'vitest';
import { storedDestinationId } from '../../lib/store/destinations.ts';
import { TENANT } from '../support/client.ts';
import { until } from '../support/until.ts';
import { useInjection } from './injection.ts';
import { platformConfig } from './world.ts';

const OWN = storedDestinationId({ tenant: TENANT, operation: 'own' });
let refusals = 0;

const rig = useInjection(platformConfig, () => (refusals-- > 0 ? 503 : 200));
const { request, stored, ended, open, deliveriesOf } = rig;
// A drain's step waits in its queue, and would spin if that wait were cut to nothing.
rig.longestWait = 1;

beforeAll(() => request('PUT', '/destinations/own', { provider: 'webhook', url: rig.receiver.url, timeout: '1s' }));

const held = (runId) => until(async () => (await stored(runId))?.stages[0].held, 30_000);
const rows = () => rig.stack.stores.backlog.read(OWN, { limit: 10, pull: true });

/** The forwarder starts afresh, so that it knows at once. */
async function pause() {
  await request('POST', '/destinations/own/pause');
  await rig.restart('forwarder');
}

const SCENARIOS = {
  async 'a pause, a held stage, and the drain'() {
    await pause();
    const runId = await open('own');
    await held(runId);
    expect(deliveriesOf(runId)).toEqual([]);
    await request('POST', '/destinations/own/resume');
    await ended(runId);
    await until(async () => (await rows()).length === 0, 30_000);
  },

  async 'a held stage that is cancelled'() {
    await pause();
    const runId = await open('own');
    await held(runId);
    await request('POST', `/workflows/runs/${runId}/cancel`);
    await until(async () => (await stored(runId)).stages[0].routed, 30_000);
    expect([await rows(), deliveriesOf(runId)]).toEqual([[], []]);
    await request('POST', '/destinations/own/resume');
  },

  async 'a destination that is down, and its probe'() {
    await rig.stack.stores.states.change(OWN, { set: { downAt: Date.now() } });
    await rig.restart('forwarder');
    await ended(await open('own'));
    // When the probe's success could not be recorded, the next probe's is.
    while ((await rig.stack.stores.states.get(OWN)).downAt) {
      await request('POST', '/destinations/own/resume');
      await ended(await open('own'));
    }
  },

  async 'a back-off in the backlog, under a rate limit'() {
    refusals = 1;
    await ended(await open('limited'));
  },
};

const OWN_CALLS = {
  'a pause, a held stage, and the drain':
    / (held|state|config)$|^(api|engine) SendMessage|^forwarder (UpdateItem|SendMessage)$/,
  'a held stage that is cancelled': /^engine DeleteItem/,
  'a destination that is down, and its probe': /^forwarder (UpdateItem state|SendMessage)$/,
  'a back-off in the backlog, under a rate limit': /^forwarder (\w+ state#rate|PutItem held|UpdateItem)$/,
};

rig.testEveryFault(SCENARIOS, (name) => OWN_CALLS[name]);
// The other files fault the calls that every run makes.
rig.testCoverage(/^(?!api \w+ config).* (held|state|state#rate|config)$|SendMessage/, 80);
