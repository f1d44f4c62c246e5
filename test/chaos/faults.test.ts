import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { CLEAN_FLOW } from '../../lib/delivery/policy.ts';
import { isIdle, listingOf } from '../support/backlog.ts';
import { REFUSAL } from '../support/refusal.ts';
import { until } from '../support/until.ts';
import { check, newLedger } from './checker.ts';
import { useInjection } from './injection.ts';
import { withInput, worldConfig } from './world.ts';

let stack;
let refusals = 0;

const rig = useInjection(worldConfig, ({ invocation: { workflow, stage } }) => {
  if (refusals-- > 0) return 500;
  return workflow.name === 'fallback' && stage.operation === 'ask' ? 400 : 202;
});
const { FAULTS, siteOf, request, stored, ended, deliveriesOf, answer, open, opened, playEveryFault } = rig;
beforeAll(() => {
  ({ stack } = rig);
});

/** A fault sends a destination to the pump. This takes it back, so that each play makes the direct path's calls. */
async function direct() {
  const listing = listingOf('hook');
  await until(() => isIdle(stack, listing.id), 30_000);
  const { divertedAt, ...state } = await stack.stores.states.get(listing);
  if (!divertedAt) return;
  await stack.stores.states.change(listing, { set: { divertedAt: undefined }, pumped: { ...state, flow: CLEAN_FLOW } });
  await rig.restart('forwarder');
}
rig.beforePlay = direct;

/** Each ends its runs, and asserts the outcome that it would have without a fault. */
const SCENARIOS = {
  async 'a result, a rival, and a delivered stage'() {
    const runId = await opened('chain');
    expect([await answer(runId, 'first'), await answer(runId, 'rival')]).toEqual([expect.toBeOneOf([200, 202]), 409]);
    await ended(runId);
    expect((await stored(runId)).state).toBe('completed');
  },

  async 'large input through the API, blocks, an internal stage, and reads'() {
    const runId = await opened('inside', { through: 'api', inputs: { echo: true, pad: 'x'.repeat(1_047_000) } });
    await answer(runId, `marker ${runId}`, 'blocks');
    await ended(runId);
    expect((await request('GET', '/workflows/runs?limit=1')).body.runs).toMatchObject([{ runId }]);
    const { state, key } = (await request('GET', `/workflows/runs/${runId}`)).body;
    expect([state, (await request('GET', `/media?key=${key}`)).body.markers.length]).toEqual(['completed', 1]);
  },

  async 'a refused delivery, a failure, a retry and a cancellation'() {
    refusals = 1;
    const runId = await opened('single');
    const path = `/workflows/runs/${runId}`;
    await request('POST', `${path}/stages/ask/failure`, { reason: 'no' });
    await ended(runId);
    const before = deliveriesOf(runId).length;
    await request('POST', `${path}/stages/ask/retry`);
    await until(() => deliveriesOf(runId).length > before, 30_000);
    expect((await request('POST', `${path}/cancel`)).body.state).toBe('cancelled');
    expect((await stored(runId)).stages[0].dispatch.round).toBe(2);
  },

  async 'the calls that only follow a first fault'() {
    const first = new Map([
      ['engine PutItem', REFUSAL],
      ['callback UpdateItem', { loseAnswer() {} }],
      ['stage inside SendMessage', REFUSAL],
    ]);
    const remove = stack.intercept((call) => {
      const fault = first.get(siteOf(call));
      first.delete(siteOf(call));
      return fault;
    });
    const runId = await opened('inside');
    await answer(runId, 'first');
    await ended(runId).finally(remove);
    expect((await stored(runId)).state).toBe('completed');
  },

  async 'a delivery that is refused for good, and its fallback'() {
    const runId = await open('fallback');
    await ended(runId);
    expect((await stored(runId)).stages.map(({ state }) => state)).toEqual(['failed', 'resolved']);
  },

  async "a new forwarder's first look at a destination's health"() {
    await rig.restart('forwarder');
    refusals = 1;
    const runId = await opened('single');
    await answer(runId, 'first');
    await ended(runId);
  },

  async 'an artifact'() {
    // A handler's next attempt has a time, and its message would use up its receives before then.
    rig.longestWait = 2;
    onTestFinished(() => {
      rig.longestWait = 0;
    });
    const runId = await opened('inside', { inputs: { picture: 'pixels' } });
    await answer(runId, 'first');
    await ended(runId);
    const query = `key=${(await stored(runId)).key}`;
    expect((await request('GET', `/media?${query}`)).body.artifacts).toMatchObject([{ name: 'frame.jpg', size: 6 }]);
    const { signedUrl } = (await request('GET', `/media/url?${query}&artifact=inside/frame.jpg`)).body;
    expect(await (await fetch(signedUrl)).text()).toBe('pixels');
  },

  async 'a dead letter'() {
    const poison = `{"key": ${Math.random()}`;
    await stack.enqueue(poison);
    expect((await stack.takeDeadLetter()).Body).toBe(poison);
  },

  async 'a timeout'() {
    const runId = await open('silent');
    await ended(runId);
    expect((await stored(runId)).stages.map(({ state }) => state)).toEqual(['timedOut', 'resolved']);
  },
};

/** Where a scenario shares most of its calls with another, only its own are faulted. */
const OWN_CALLS = {
  "a new forwarder's first look at a destination's health": /^forwarder \w+ state$/,
  'an artifact': /^stage inside |^engine PutItem$/,
  'a timeout': /^sweeper|^engine (Get|Update|Send)\w+$/,
  'a delivery that is refused for good, and its fallback': /^forwarder (Update|Send)\w+$/,
  'the calls that only follow a first fault': /ChangeMessageVisibility|callback GetItem/,
};

rig.testEveryFault(SCENARIOS, (name) => OWN_CALLS[name] ?? /^(?!sweeper|pump|.* (state|state#watch|usage|tenants)$)/);

describe('the checker can fail', () => {
  test('it catches a write that is no longer conditional', async () => {
    rig.ledger = newLedger();
    const runId = await opened('chain');
    const bothRead = Promise.withResolvers();
    let writers = 0;
    const remove = stack.intercept(async (call) => {
      if (siteOf(call) !== 'callback UpdateItem') return undefined;
      if (++writers === 2) bothRead.resolve();
      await bothRead.promise;
      return withInput(call, { ConditionExpression: `(${call.input.ConditionExpression}) OR attribute_exists(pk)` });
    });
    await Promise.all([answer(runId, 'one'), answer(runId, 'two')]);
    remove();
    await ended(runId);
    const { lost, doubled } = await check(rig.ledger, stack.stores);
    expect(doubled).toContain(`ask of run ${runId} accepted two results`);
    expect(doubled.join()).toContain('more than one outcome');
    expect(lost.join()).toContain('does not hold it');
  });

  test('it catches an unsent dispatch that is not repaired', async () => {
    rig.ledger = newLedger();
    // The run is stored as if its dispatch were known to be sent, and the engine dies before it is.
    const remove = stack.intercept((call) => {
      if (siteOf(call) !== 'engine PutItem') return undefined;
      remove();
      const s0 = { S: call.input.Item.s0.S.replace('"round":1', '"round":1,"sent":true') };
      return {
        ...withInput(call, { Item: { ...call.input.Item, s0 } }),
        ...FAULTS['is the last before its function dies'](call),
      };
    });
    const runId = await open('single');
    // Both repairs have had their turn once the sweeper's wake has moved the run on to its deadline.
    await until(async () => (await stored(runId))?.revision > 1);
    expect(deliveriesOf(runId)).toEqual([]);
    expect((await check(rig.ledger, stack.stores)).hung).toEqual([`run ${runId} is still open: dispatched`]);
  });
});

describe('with a retention of a second', () => {
  beforeAll(() => stack.deploy(worldConfig(rig.receiver.url, { retention: '1s' })));

  async function expiry() {
    const runId = await open('empty', { through: 'api', inputs: { pad: 'x'.repeat(5000) } });
    rig.ledger.opened.pop();
    await until(async () => !(await stored(runId)));
    const objects = await stack.stores.objects.list(stack.outputs.DocumentsBucket, 'runs/');
    expect(objects.filter((key) => key.includes(runId))).toEqual([]);
  }

  test.each(Object.entries(FAULTS))('an expired run is deleted whole when any one call %s', (_name, fault) =>
    playEveryFault(expiry, fault, /^engine (List|Delete)/),
  );
});

// The calls of the pump, of health and of usage have files of their own.
rig.testCoverage(/^(?!pump|.* (state#watch|usage|tenants)$|(callback|api) .* state$)/, 200, [
  'sweeper GetItem',
  'sweeper Query',
  'sweeper SendMessageBatch',
]);
