import { beforeAll, expect } from 'vitest';
import { destinationName, fileDestinationId } from '../../lib/destinations/directory.ts';
import { storedDestinationId } from '../../lib/destinations/store.ts';
import { TENANT } from '../support/client.ts';
import { until } from '../support/until.ts';
import { useInjection } from './injection.ts';
import { platformConfig } from './world.ts';

const OWN = storedDestinationId({ tenant: TENANT, operation: 'own' });
const LIMITED = fileDestinationId(destinationName('test', 'limited'));
let refusals = 0;

const rig = useInjection(platformConfig, () => (refusals-- > 0 ? 503 : 200));
const { request, stored, ended, open, deliveriesOf } = rig;
// A drain's step waits in its queue, and would spin if that wait were cut to nothing.
rig.longestWait = 1;

beforeAll(() => request('PUT', '/destinations/own', { provider: 'webhook', url: rig.receiver.url, timeout: '1s' }));

const held = (runId) => until(async () => (await stored(runId))?.stages[0].held, 30_000);
const rows = () => rig.stack.stores.backlog.read(OWN, { limit: 10, pull: true });

/** A drain that ran on into the next play would take that play's stage along, and spare it the calls that start one. */
const drained = (id) => until(async () => !(await rig.stack.stores.states.get(id)).step, 30_000);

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
    await drained(OWN);
    expect(await rows()).toEqual([]);
  },

  // An engine that is running reads the destination only when its cache happens to have expired.
  async "a new engine's first look at a destination, to dispatch and to drain"() {
    await Promise.all([pause(), rig.restart('engine')]);
    const runId = await open('own');
    await held(runId);
    await rig.restart('engine');
    await request('POST', '/destinations/own/resume');
    await ended(runId);
    await drained(OWN);
  },

  async 'a held stage that is cancelled'() {
    await pause();
    const runId = await open('own');
    await held(runId);
    await request('POST', `/workflows/runs/${runId}/cancel`);
    await until(async () => (await stored(runId)).stages[0].routed, 30_000);
    expect([await rows(), deliveriesOf(runId)]).toEqual([[], []]);
    await request('POST', '/destinations/own/resume');
    await drained(OWN);
  },

  async 'a stage that is cancelled on its way into the backlog'() {
    await pause();
    const [arrived, cancelled] = [Promise.withResolvers(), Promise.withResolvers()];
    const remove = rig.stack.intercept(async (call) => {
      if (rig.siteOf(call) !== 'forwarder PutItem held') return;
      remove();
      arrived.resolve();
      await cancelled.promise;
    });
    const before = rig.stack.calls.length;
    const runId = await open('own');
    await arrived.promise;
    await request('POST', `/workflows/runs/${runId}/cancel`).finally(cancelled.resolve);
    await until(() => rig.stack.calls.slice(before).map(rig.siteOf).includes('forwarder DeleteItem held'), 30_000);
    await request('POST', '/destinations/own/resume');
    await drained(OWN);
    expect([await rows(), deliveriesOf(runId)]).toEqual([[], []]);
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
    await drained(OWN);
  },

  async 'a back-off in the backlog, under a rate limit'() {
    refusals = 1;
    await ended(await open('limited'));
    await drained(LIMITED);
  },
};

const OWN_CALLS = {
  'a pause, a held stage, and the drain':
    / (held|state)$|^(api|forwarder) \w+ config$|^(api|engine) SendMessage|^forwarder (UpdateItem|SendMessage)$/,
  "a new engine's first look at a destination, to dispatch and to drain": /^engine \w+ config$/,
  'a held stage that is cancelled': /^engine DeleteItem/,
  'a stage that is cancelled on its way into the backlog': /^forwarder DeleteItem/,
  'a destination that is down, and its probe': /^forwarder (UpdateItem state|SendMessage)$/,
  'a back-off in the backlog, under a rate limit': /^forwarder (\w+ state#rate|PutItem held|UpdateItem)$/,
};

rig.testEveryFault(SCENARIOS, (name) => OWN_CALLS[name]);
// The other files fault the calls that every run makes.
rig.testCoverage(/^(?!api \w+ config).* (held|state|state#rate|config)$|SendMessage/, 80);
