import { beforeAll, expect } from 'vitest';
import { organisationShare } from '../../lib/contract/identities.ts';
import { fileDestinationId } from '../../lib/destinations/directory.ts';
import { storedDestinationId } from '../../lib/destinations/store.ts';
import { isIdle } from '../support/backlog.ts';
import { TENANT } from '../support/client.ts';
import { until } from '../support/until.ts';
import { useInjection } from './injection.ts';
import { platformConfig } from './world.ts';

const OWN = storedDestinationId({ tenant: TENANT, operation: 'own' });
let refusals = 0;

const rig = useInjection(platformConfig, () => (refusals-- > 0 ? 503 : 200));
const { request, stored, ended, open, deliveriesOf } = rig;

beforeAll(() => request('PUT', '/destinations/own', { provider: 'webhook', url: rig.receiver.url, timeout: '1s' }));

const rows = () => rig.stack.stores.backlog.read(OWN, { limit: 10 });

async function held(runId) {
  await until(async () => (await rows()).some((row) => row.runId === runId), 30_000);
  return runId;
}

/** A pump that ran on into the next play would take that play's stage along, and spare it the calls that start one. */
const drained = (share = organisationShare(TENANT)) => until(() => isIdle(rig.stack, share), 30_000);

/** The forwarder starts afresh, so that it knows at once. */
async function pause() {
  await request('POST', '/destinations/own/pause');
  await rig.restart('forwarder');
}

const SCENARIOS = {
  async 'a pause, a held stage, and its pump'(site) {
    // A cache would hide these reads.
    const cold = ['engine', 'pump'].filter((name) => !site || new RegExp(`^${name} (.* config|GetSecret)`).test(site));
    await Promise.all([pause(), ...cold.map(rig.restart)]);
    const runId = await held(await open('own'));
    expect(deliveriesOf(runId)).toEqual([]);
    await request('POST', '/destinations/own/resume');
    await ended(runId);
    await drained();
    expect(await rows()).toEqual([]);
  },

  async 'a held stage that is cancelled'() {
    await pause();
    const runId = await held(await open('own'));
    await request('POST', `/workflows/runs/${runId}/cancel`);
    await until(async () => (await stored(runId)).stages[0].routed, 30_000);
    await request('POST', '/destinations/own/resume');
    await drained();
    expect([await rows(), deliveriesOf(runId)]).toEqual([[], []]);
  },

  async 'a back-off in the backlog, under a rate limit'() {
    refusals = 1;
    await ended(await open('limited'));
    await drained(fileDestinationId('test.limited'));
  },

  async 'a backlog that 0.2.0 left'() {
    const before = rig.stack.calls.length;
    await rig.stack.enqueue({ stagewire: { format: 1, drain: { destination: OWN, step: 'any' } } });
    await until(() => rig.stack.calls.slice(before).map(rig.siteOf).includes('engine UpdateItem state'), 30_000);
    await drained();
  },
};

const OWN_CALLS = {
  'a pause, a held stage, and its pump':
    /^pump |^(api|forwarder) (\w+ (held|state|notice|promise|roster)|SendMessage)$|^forwarder UpdateItem$|^(forwarder|engine) \w+ config$/,
  'a held stage that is cancelled': /^engine (DeleteItem held|UpdateItem count)/,
  'a back-off in the backlog, under a rate limit':
    /^pump (PutItem held|UpdateItem( notice| count| release)?|SendMessage)$/,
  'a backlog that 0.2.0 left': /^engine (\w+ (held|state|notice|promise)|SendMessage)$/,
};

rig.testEveryFault(SCENARIOS, (name) => OWN_CALLS[name]);
// The other files fault the calls that every run makes.
rig.testCoverage(/^pump |^(?!api \w+ config).* (held|state|config|roster|notice|promise|count)$/, 80, [
  ...['forwarder PutItem held', 'forwarder UpdateItem notice', 'pump UpdateItem lease', 'pump DeleteItem held'],
  ...['pump UpdateItem drop', 'pump DeleteItem roster', 'pump PutItem held', 'engine UpdateItem count'],
]);
