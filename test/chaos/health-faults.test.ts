import { beforeAll, expect } from 'vitest';
import { dayOf } from '../../lib/contract/days.ts';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { countDay } from '../../lib/tenants/count-usage.ts';
import { handOff, TENANT } from '../support/client.ts';
import { until } from '../support/until.ts';
import { useInjection } from './injection.ts';
import { platformConfig } from './world.ts';

let status = 200;
let tenants = 0;
const rig = useInjection(platformConfig, () => status);
const { request, ended, open } = rig;

beforeAll(() => request('PUT', '/destinations/own', { provider: 'webhook', url: rig.receiver.url, timeout: '1s' }));

const failed = (count) =>
  until(async () => (await request('GET', '/destinations/own')).body.health.failed === count, 30_000);

const SCENARIOS = {
  async 'a refusal is listed, and its recovery ends that'(site) {
    // So that it puts the destination on the watchlist again.
    if (!site || site.endsWith('watch')) await rig.restart('engine');
    status = 400;
    const runId = await open('own');
    await failed(1);
    status = 200;
    await request('POST', '/destinations/own/recover');
    await failed(0);
    await ended(runId);
  },

  async "a tenant's first run, under a quota"() {
    const tenant = { ...TENANT, organisationId: `new-${tenants++}` };
    const { quotas, runs, tenantList, usage } = rig.stack.stores;
    await quotas.set(tenant.organisationId, { runsPerDay: 10 });
    const body = handOff({ device: { deviceKey: 'empty' }, user: tenant });
    await rig.stack.enqueue(body);
    const { startedAt } = await until(
      () => runs.get({ tenant, runId: automaticRunId(body.key, tenant.organisationId, workflowIdOf('empty')) }),
      30_000,
    );
    const [day] = (await usage.list(dayOf(startedAt).slice(0, 7), tenant, { limit: 1 })).days;
    const { tally } = await countDay(rig.stack.stores, day, () => true);
    expect([tally.runs, await tenantList.projects(tenant.organisationId)]).toEqual([1, [tenant]]);
  },
};

const OWN = /^engine (\w+ (setback|state#watch)|\w+Item (usage|account|tenants))$/;
rig.testEveryFault(SCENARIOS, () => OWN);
rig.testCoverage(OWN, 20, ['engine PutItem setback', 'engine PutItem usage', 'engine UpdateItem account']);
