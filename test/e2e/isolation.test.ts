import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { reportOn } from '../../lib/cli/commands/runs/report.ts';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { pause, resume } from '../../lib/delivery/control.ts';
import { rowKey } from '../../lib/delivery/rows.ts';
import { cancelRun } from '../../lib/runs/manage.ts';
import { holdUpOf } from '../../lib/runs/words.ts';
import { healthNamed, idOf, isIdle, listingOf, rowsOf, sharedConfig, tenantNamed } from '../support/backlog.ts';
import { handOff } from '../support/client.ts';
import { sqsRecord } from '../support/events.ts';
import { startReceiver } from '../support/receiver.ts';
import { startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

// Destinations of the file, with AWS's instances and batches. test/delivery/policy.test.ts has the rates and the times.

const hold = { whenDown: 'hold' };
const DESTINATIONS = {
  ...{ healthy: {}, hanging: { timeout: '2m' }, narrow: { maxConcurrency: 3 }, single: { maxConcurrency: 1 } },
  ...{ limited: { rateLimit: 10 }, outage: hold, throttling: hold, paused: {}, failing: {} },
  ...{ waiting: {}, resting: {}, twice: {}, littered: { ...hold, timeout: '2m' }, cancelled: {}, moved: hold },
  ...{ crashing: { timeout: '1s' }, killed: { maxConcurrency: 2, timeout: '3s' }, slow: { timeout: '2m' } },
  poisoned: { ...hold, timeout: '2m' },
  // With this timeout, a pump's lease lasts four seconds.
  ...{ brisk: { rateLimit: 1 / 3, timeout: '1s' }, rare: { rateLimit: 1 / 9, timeout: '1s' } },
};
const RETRY_DELAYS = { waiting: ['1h'], resting: ['1h'], poisoned: [0], crashing: [0] };
let stack;
let receiver;
const scripts = {};

beforeAll(async () => {
  receiver = await startReceiver((request, response) => scripts[request.path.slice(1)]?.(request, response));
  const config = sharedConfig(receiver.url, DESTINATIONS, { binding: { maxRetries: 2, retryDelays: ['1s'] } });
  for (const binding of config.forwarder.bindings) {
    binding.retryDelays = RETRY_DELAYS[binding.destination] ?? binding.retryDelays;
    binding.maxRetries = { poisoned: 7, crashing: 0 }[binding.destination] ?? binding.maxRetries;
  }
  config.workflows.definitions.brief = {
    triggers: [{ type: 'manual' }],
    stages: [{ operation: 'ask', timeout: '8s' }],
  };
  stack = await startStack(config, { likeAws: { speed: 60 } });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const mapping = () => stack.live.deployment.mappings.find(({ queueUrl }) => queueUrl.includes('ask'));
const functionId = (name) => stack.live.deployment.functions.find((each) => each.name === name).id;
/** Who recorded the delivery. The engine delivers nothing, but its repair of a slow stage can race that write. */
const senderOf = ({ runId }) =>
  stack.calls
    .filter(({ operation, body }) => operation === 'UpdateItem' && body.includes(runId))
    .map(stack.functionOf)
    .findLast((name) => name !== 'engine');
const sentTo = (name) => receiver.requests.filter(({ path }) => path === `/${name}`);
const stored = (address) => stack.stores.runs.get(address);

function open(name, count = 1) {
  return pLimit(10).map(Array.from({ length: count }), async () => {
    const body = handOff({ user: tenantNamed(name) });
    await stack.enqueue(body);
    return { runId: automaticRunId(body.key, name, workflowIdOf('ask')), tenant: body.user };
  });
}

async function endings(addresses) {
  const states = [];
  for (const address of addresses)
    states.push(
      (
        await until(async () => {
          const run = await stored(address);
          return run?.endedAt && run;
        })
      ).state,
    );
  return [...new Set(states)];
}

const held = (address) => until(async () => (await stored(address))?.stages[0].held);

const refusingFirst =
  (status) =>
  ({ path, invocation }) =>
    sentTo(path.slice(1))[0].invocation.runId === invocation.runId ? status : 200;

/** Has a destination answer when `wait` is over, and counts how many of its deliveries are under way at once. */
function gauge(name, wait) {
  const seen = { now: 0, most: 0 };
  scripts[name] = async () => {
    seen.most = Math.max(seen.most, ++seen.now);
    await wait();
    seen.now--;
  };
  return seen;
}

describe('the direct path', () => {
  test('a destination that hangs takes only its lanes, gets nothing twice, and the others are delivered', async () => {
    const gate = Promise.withResolvers();
    const seen = gauge('hanging', () => gate.promise);
    const hanging = await open('hanging', 60);
    await until(() => seen.now >= 10);
    expect(await endings(await open('healthy', 20))).toEqual(['completed']);
    gate.resolve();
    expect([await endings(hanging), sentTo('hanging').length]).toEqual([['completed'], 60]);
  });

  test('a slow request is not cut short, and the stages after it go to the pump', async () => {
    const gate = Promise.withResolvers();
    scripts.slow = () => gate.promise;
    const [first] = await open('slow');
    await until(async () => (await stack.stores.states.get(listingOf('slow'))).divertedAt);
    gate.resolve();
    // By then every instance knows. To restart them could strand a message in a poll that one has open.
    await Promise.all([endings([first]), sleep(5000)]);
    const [second] = await open('slow');
    await endings([second]);
    expect([senderOf(first), senderOf(second), sentTo('slow').length]).toEqual(['forwarder', 'pump', 2]);
  });

  test('a stage whose message comes twice at once, and fails both times, is still delivered', async () => {
    const gate = Promise.withResolvers();
    scripts.twice = () => (sentTo('twice').length > 2 ? 200 : gate.promise);
    const [address] = await open('twice');
    await receiver.first(address.runId);
    const dispatch = { runId: address.runId, user: address.tenant, operation: 'ask', stagewire: { round: 1 } };
    const copy = stack.live.functions.invoke(mapping().functionId, {
      Records: [sqsRecord(mapping().queueArn, dispatch)],
    });
    await until(async () => sentTo('twice').length === 2 || (await stored(address)).stages[0].held);
    gate.resolve(503);
    await copy;
    expect(await endings([address])).toEqual(['completed']);
  });
});

describe('the pump', () => {
  test('never has more than maxConcurrency deliveries under way', async () => {
    const gate = Promise.withResolvers();
    const seen = gauge('narrow', () => gate.promise.then(() => sleep(20)));
    const addresses = await open('narrow', 30);
    await Promise.all(addresses.map(held));
    await until(() => seen.now === 3);
    gate.resolve();
    expect([await endings(addresses), seen.most, sentTo('narrow').length]).toEqual([['completed'], 3, 30]);
    await until(() => isIdle(stack, idOf('narrow')));
  });

  test('keeps to it across a crash, though the endpoint works on', async () => {
    const seen = gauge('killed', () => sleep(sentTo('killed').length <= 2 ? 2500 : 0));
    const addresses = await open('killed', 6);
    await until(() => sentTo('killed').length >= 2);
    await stack.live.functions.kill(functionId('pump'));
    expect([await endings(addresses), seen.most]).toEqual([['completed'], 2]);
  });

  test('finds the delivery that crashes it, which spends an attempt', async () => {
    const culprits = [];
    scripts.crashing = async () => {
      culprits.push(culprits.length === 0 ? 'forwarder' : 'pump');
      await stack.live.functions.kill(functionId(culprits.at(-1)));
    };
    const [address] = await open('crashing');
    expect([await endings([address]), culprits]).toEqual([['failed'], ['forwarder', 'pump', 'pump']]);
    expect((await stored(address)).stages[0].reason).toContain('the function that sent this delivery crashed');
  });

  test('a stage that backs off holds up no other', async () => {
    scripts.single = refusingFirst(503);
    const [bad] = await open('single');
    await receiver.first(bad.runId);
    expect([await endings(await open('single')), await endings([bad])]).toEqual([['completed'], ['failed']]);
  });

  test('a backlog under a rateLimit waits in the table, and spends no attempt', async () => {
    const since = Date.now();
    const addresses = await open('limited', 20);
    expect([await endings(addresses), sentTo('limited').length]).toEqual([['completed'], 20]);
    // However slow the machine, it cannot be quicker than this.
    expect(Date.now() - since).toBeGreaterThanOrEqual(1800);
  });

  test.each([
    ['ends within', 'brisk'],
    ['outlasts', 'rare'],
  ])('keeps to a rateLimit across a crash, when the wait %s its lease', async (_, name) => {
    const times = [];
    scripts[name] = async () => {
      if (times.push(Date.now()) === 1) await stack.live.functions.kill(functionId('pump'));
    };
    const since = Date.now();
    expect(await endings(await open(name))).toEqual(['completed']);
    expect(times[1] - since).toBeGreaterThanOrEqual(1000 / DESTINATIONS[name].rateLimit - 100);
  });
});

describe('whenDown: hold', () => {
  test('an outage longer than all retries gets only probes, and then every run completes', async () => {
    scripts.outage = () => 503;
    const addresses = await open('outage', 40);
    await expect.poll(() => healthNamed(stack, 'outage')).toMatchObject({ state: 'down', held: 40 });
    const from = sentTo('outage').length;
    await until(() => sentTo('outage').length >= from + 3);
    expect(
      new Set(
        sentTo('outage')
          .slice(from + 1)
          .map(({ invocation }) => invocation.runId),
      ).size,
    ).toBeGreaterThan(1);

    const { token } = await stack.issue({ tenant: tenantNamed('outage') });
    const [stage] = (await stack.run(addresses.at(-1).runId, { token })).stages;
    expect(holdUpOf(stage, Date.now())).toMatch(
      /^held because test\/outage is down, [123] attempts left; times out in/,
    );

    scripts.outage = () => 200;
    expect(await endings(addresses)).toEqual(['completed']);
    await expect
      .poll(() => healthNamed(stack, 'outage'))
      .toMatchObject({ state: 'healthy', held: 0, oldestHeldAt: null });
    expect(await rowsOf(stack, 'outage')).toEqual([]);
  });

  test('one invocation that is always refused opens no breaker, and holds up no other', async () => {
    // Its seventh request stays open, since a stage that has spent its last attempt makes the destination `failing`.
    const gate = Promise.withResolvers();
    scripts.poisoned = (request) => (sentTo('poisoned').length === 7 ? gate.promise : refusingFirst(500)(request));
    const bad = await open('poisoned');
    await until(() => sentTo('poisoned').length === 7);
    expect((await healthNamed(stack, 'poisoned')).state).toBe('healthy');
    gate.resolve(500);
    expect([await endings(await open('poisoned', 5)), await endings(bad)]).toEqual([['completed'], ['failed']]);
  });

  test('a maintenance page that redirects does not end an outage, and fails no stage', async () => {
    scripts.moved = () => 503;
    const addresses = await open('moved', 8);
    await expect.poll(() => healthNamed(stack, 'moved')).toMatchObject({ state: 'down', held: 8 });
    scripts.moved = () => 302;
    await expect.poll(async () => (await healthNamed(stack, 'moved')).recentFailures[0].status).toBe(302);
    expect(await healthNamed(stack, 'moved')).toMatchObject({ state: 'down', held: 8 });
    scripts.moved = () => 200;
    expect(await endings(addresses)).toEqual(['completed']);
  });

  test('429s slow the whole destination, and spend no attempt', async () => {
    scripts.throttling = () => 429;
    const addresses = await open('throttling', 8);
    await expect.poll(async () => (await healthNamed(stack, 'throttling')).slowedTo).toBeLessThanOrEqual(10);
    scripts.throttling = () => 200;
    await resume(stack.stores, listingOf('throttling'));
    expect(await endings(addresses)).toEqual(['completed']);
    for (const address of addresses)
      expect(JSON.parse((await stored(address)).attempts[0]).filter(({ free }) => !free)).toHaveLength(1);
  });

  test('a probe passes over the rows of stages that have moved on', async () => {
    scripts.littered = () => 503;
    const addresses = await open('littered', 8);
    await expect.poll(() => healthNamed(stack, 'littered')).toMatchObject({ state: 'down' });
    for (let n = 1; n <= 3; n++) {
      const gone = {
        runId: String(n).repeat(24),
        tenant: tenantNamed('littered'),
        operation: 'ask',
        round: 1,
        heldAt: n,
      };
      await stack.stores.backlog.put(
        idOf('littered'),
        { ...gone, key: rowKey(gone, n, false) },
        Date.now() + 3_600_000,
      );
    }
    scripts.littered = () => 200;
    expect(await endings(addresses)).toEqual(['completed']);
    await expect.poll(() => rowsOf(stack, 'littered')).toEqual([]);
  });
});

describe('whenDown: fail', () => {
  test('each stage spends its retries, and the health says so', async () => {
    scripts.failing = () => 500;
    expect(await endings(await open('failing', 3))).toEqual(['failed']);
    await expect.poll(() => healthNamed(stack, 'failing')).toMatchObject({ state: 'down' });
    expect([(await healthNamed(stack, 'failing')).recentFailures[0].status, sentTo('failing').length]).toEqual([
      500, 9,
    ]);
  });

  test('resume hurries a stage that is backing off', async () => {
    scripts.waiting = () => (sentTo('waiting').length === 1 ? 503 : 200);
    const addresses = await open('waiting');
    expect(await held(addresses[0])).toMatchObject({ attemptsLeft: 2 });
    await until(async () => (await rowsOf(stack, 'waiting')).length > 0);
    await resume(stack.stores, listingOf('waiting'));
    expect(await endings(addresses)).toEqual(['completed']);
  });
});

describe('a paused destination', () => {
  test('the command line names the pause of a stage that was held for a back-off', async () => {
    scripts.resting = () => 503;
    const [address] = await open('resting');
    await held(address);
    const cause = async () => (await reportOn(stack.stores, await stored(address))).stages[0].held.cause;
    expect(await cause()).toBe('backOff');
    await pause(stack.stores, listingOf('resting'));
    expect(await cause()).toBe('paused');
  });

  test('a held stage is due only at its deadline, so waiting costs it no call', async () => {
    await pause(stack.stores, listingOf('paused'));
    const addresses = await open('paused', 5);
    for (const address of addresses) {
      await held(address);
      const { dueAt, stages } = await stored(address);
      expect(dueAt).toBe(stages[0].dispatch.at + stages[0].dispatch.timeoutMs);
    }
    await expect.poll(() => healthNamed(stack, 'paused')).toMatchObject({ state: 'paused', held: 5 });
    expect(sentTo('paused')).toEqual([]);
    await resume(stack.stores, listingOf('paused'));
    expect(await endings(addresses)).toEqual(['completed']);
  });

  test('a stage that is cancelled or times out while held is never delivered, and leaves no row', async () => {
    await pause(stack.stores, listingOf('cancelled'));
    const tenant = tenantNamed('cancelled');
    const { token } = await stack.issue({ tenant });
    const brief = { tenant, runId: await stack.launch('brief', {}, { token }) };
    const [long] = await open('cancelled');
    await Promise.all([held(brief), held(long)]);
    await cancelRun(stack.stores, await stored(long));
    expect(await endings([brief, long])).toEqual(['failed', 'cancelled']);
    await expect.poll(() => rowsOf(stack, 'cancelled')).toEqual([]);
    await expect.poll(async () => (await healthNamed(stack, 'cancelled')).held).toBe(0);

    await resume(stack.stores, listingOf('cancelled'));
    expect(await endings(await open('cancelled'))).toEqual(['completed']);
    expect(sentTo('cancelled')).toHaveLength(1);
  });
});
