import { randomUUID } from 'node:crypto';
import { beforeAll, expect, test } from 'vitest';
import { automaticRunId, organisationShare, workflowIdOf } from '../../lib/contract/identities.ts';
import { storedDestinationId } from '../../lib/destinations/store.ts';
import { readStored } from '../../lib/destinations/stored.ts';
import { isIdle } from '../support/backlog.ts';
import { TENANT } from '../support/client.ts';
import { until } from '../support/until.ts';
import { check, newLedger } from './checker.ts';
import { missingEvents } from './event-checks.ts';
import { useInjection } from './injection.ts';
import { integrated, platformConfig, uploadKey, withInput } from './world.ts';

const OWN = storedDestinationId({ tenant: TENANT, operation: 'own' });
let ownStatus = 200;

const rig = useInjection(
  (url) => integrated(platformConfig(url), url),
  ({ invocation: body }) => {
    if (body.specversion) rig.ledger.events.push(body);
    return body.stage?.operation === 'own' ? ownStatus : 202;
  },
);
const { request, stored, ended, open, opened, answer } = rig;

beforeAll(() => request('PUT', '/destinations/own', { provider: 'webhook', url: rig.receiver.url, timeout: '1s' }));

const eventsOf = (subject) => rig.ledger.events.filter((event) => event.subject === subject);
const told = (subject) => [...new Map(eventsOf(subject).map(({ id, type }) => [id, type])).values()].sort();

async function published(runId) {
  await until(async () => {
    const run = await stored(runId);
    return run?.endedAt && !run.events && missingEvents(run, eventsOf(runId)).length === 0;
  }, 30_000);
}

const SCENARIOS = {
  async 'an upload, and the last callback'() {
    // A new forwarder looks whether the bus exists.
    await rig.restart('forwarder');
    const key = uploadKey('single', randomUUID());
    await rig.stack.stores.objects.put(rig.stack.outputs.MediaBucket, key, 'clip');
    const runId = automaticRunId(key, TENANT.organisationId, workflowIdOf('single'));
    rig.ledger.opened.push({ runId, tenant: TENANT });
    await until(() => rig.deliveriesOf(runId).length > 0, 30_000);
    await answer(runId, 'first');
    await published(runId);
  },

  async 'a failure, a retry at once, and a cancellation'() {
    const runId = await opened('single');
    const path = `/workflows/runs/${runId}`;
    await request('POST', `${path}/stages/ask/failure`, { reason: 'no' });
    await request('POST', `${path}/stages/ask/retry`);
    await request('POST', `${path}/cancel`);
    await published(runId);
    await until(() => told(runId).length >= 3, 30_000);
    expect(told(runId)).toEqual(['stagewire.run.ended', 'stagewire.run.ended', 'stagewire.stage.failed']);
  },

  async 'a failure beside an open stage, and an ending by the engine'() {
    const runId = await opened('join');
    await request('POST', `/workflows/runs/${runId}/stages/ask/failure`, { reason: 'no' });
    await answer(runId, 'first', 'small', 'other');
    await published(runId);
    // The checker knows no failed ending of this workflow.
    rig.ledger.opened.pop();
    expect(told(runId)).toEqual(['stagewire.run.ended', 'stagewire.stage.failed']);
  },

  async 'a destination that goes down and comes back'() {
    const [{ listing }] = await readStored(rig.stack.stores.destinations, [OWN]);
    const { states } = rig.stack.stores;
    // One more failure is enough.
    const flow = { breaker: { state: 'closed', streak: { failures: 4 } } };
    await states.change(listing, { pumped: { ...(await states.get(listing)), flow } });
    ownStatus = 503;
    const runId = await open('own');
    await until(() => told('own').length > 0, 30_000);
    ownStatus = 200;
    await request('POST', '/destinations/own/resume');
    await published(runId);
    await until(() => isIdle(rig.stack, organisationShare(TENANT)), 30_000);
    // When the pump died before it stored the probe's success, the next probe's is stored.
    if ((await states.get(listing)).flow.breaker.state === 'open') await published(await open('own'));
    await until(async () => told('own').length > 1 && (await isIdle(rig.stack, organisationShare(TENANT))), 30_000);
    expect(told('own')).toEqual(['stagewire.destination.down', 'stagewire.destination.up']);
  },
};

/** The other files fault the calls that have nothing to do with events. */
const OWN_CALLS = {
  'an upload, and the last callback': /^engine \w+$|^callback (UpdateItem|SendMessage)|PutEvents|DescribeEventBus/,
  'a failure, a retry at once, and a cancellation': /^(api|callback|engine) (UpdateItem|SendMessage)$/,
  'a failure beside an open stage, and an ending by the engine': /^(callback|engine) UpdateItem$/,
  'a destination that goes down and comes back': /^pump (UpdateItem state|SendMessage)$/,
};

rig.testEveryFault(SCENARIOS, (name) => OWN_CALLS[name]);

test('the checker catches an ending that is stored without its event', async () => {
  rig.ledger = newLedger();
  const runId = await opened('single');
  const remove = rig.stack.intercept((call) => {
    if (rig.siteOf(call) !== 'callback UpdateItem') return undefined;
    const names = Object.entries(call.input.ExpressionAttributeNames);
    const renamed = names.map(([placeholder, name]) => [placeholder, name.replace(/^er\d+$/, 'mislaid')]);
    return withInput(call, { ExpressionAttributeNames: Object.fromEntries(renamed) });
  });
  await answer(runId, 'first').finally(remove);
  await ended(runId);
  expect((await check(rig.ledger, rig.stack.stores)).lost).toEqual([
    expect.stringContaining(`run ${runId} has no stagewire.run.ended`),
  ]);
});

test('the checker catches an event under a second id', async () => {
  rig.ledger = newLedger();
  const runId = await opened('single');
  await answer(runId, 'first');
  await published(runId);
  rig.ledger.events.push({ ...eventsOf(runId)[0], id: 'another' });
  expect((await check(rig.ledger, rig.stack.stores)).doubled).toEqual([
    `run ${runId} has stagewire.run.ended under 2 ids`,
  ]);
});

rig.testCoverage(/PutEvents|^engine (SendMessage|UpdateItem)$/, 60, ['forwarder DescribeEventBus', 'pump SendMessage']);
