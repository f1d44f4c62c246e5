import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { reportOn } from '../../lib/cli/commands/runs/report.ts';
import { automaticRunId, workflowIdOf } from '../../lib/contract/identities.ts';
import { pause, resume } from '../../lib/destinations/health.ts';
import { laneGroup } from '../../lib/destinations/lanes.ts';
import { createFunctions } from '../../lib/local/functions.ts';
import { VARIABLES } from '../../lib/platform/variables.ts';
import { cancelRun } from '../../lib/runs/manage.ts';
import { holdUpOf } from '../../lib/runs/words.ts';
import { healthNamed, idOf, rowsOf, sharedConfig, tenantNamed } from '../support/backlog.ts';
import { handOff } from '../support/client.ts';
import { sqsRecord } from '../support/events.ts';
import { startReceiver } from '../support/receiver.ts';
import { REFUSAL } from '../support/refusal.ts';
import { messagesIn } from '../support/sent.ts';
import { startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

const hold = { whenDown: 'hold' };
const DESTINATIONS = {
  ...{ healthy: {}, hanging: { timeout: '2m' }, narrow: { maxConcurrency: 3 }, single: { maxConcurrency: 1 } },
  ...{ wide: {}, limited: { rateLimit: 5 }, outage: hold, poisoned: hold, throttling: hold, paused: {}, failing: {} },
  ...{
    waiting: {},
    resting: {},
    twice: {},
    littered: { ...hold, timeout: '2m' },
    cancelled: {},
    draining: {},
    counted: hold,
  },
};
let stack;
let receiver;
let others;
const scripts = {};

beforeAll(async () => {
  receiver = await startReceiver((request, response) => {
    request.at = Date.now();
    return scripts[request.path.slice(1)]?.(request, response);
  });
  const config = sharedConfig(receiver.url, DESTINATIONS, { binding: { maxRetries: 2, retryDelays: ['1s'] } });
  for (const name of ['waiting', 'resting'])
    config.forwarder.bindings.find(({ destination }) => destination === name).retryDelays = ['1h'];
  config.forwarder.bindings.find(({ destination }) => destination === 'poisoned').maxRetries = 7;
  config.workflows.definitions.brief = {
    triggers: [{ type: 'manual' }],
    stages: [{ operation: 'ask', timeout: '3s' }],
  };
  stack = await startStack(config);

  // The local stack has one instance of each function. Here, each invocation of the forwarder goes to one of three.
  const { functions, deployment } = stack.live;
  const environment = { AWS_ENDPOINT_URL: stack.aws.endpoint, [VARIABLES.allowLoopback]: '1' };
  others = [1, 2, 3].map(() => createFunctions(deployment.functions, environment, { log() {} }));
  const { invoke } = functions;
  let turn = 0;
  functions.invoke = (id, event) =>
    (id === mapping().functionId ? others[turn++ % others.length].invoke : invoke)(id, event);
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop(), ...others.map(({ stop }) => stop())]));

const mapping = () => stack.live.deployment.mappings.find(({ queueUrl }) => queueUrl.includes('ask'));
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

describe('a fair share', () => {
  test('a destination that hangs takes a fifth of its operation, and the others are delivered', async () => {
    const gate = Promise.withResolvers();
    const seen = gauge('hanging', () => gate.promise);
    const hanging = await open('hanging', 120);
    await until(() => seen.now === 10);
    expect(await endings(await open('healthy', 40))).toEqual(['completed']);
    expect(seen.most).toBe(10);
    gate.resolve();
    expect(await endings(hanging)).toEqual(['completed']);
  });

  test('a stage that backs off leaves its lane', async () => {
    scripts.single = refusingFirst(503);
    const [bad] = await open('single');
    await held(bad);
    const good = await open('single');
    expect([await endings(good), await endings([bad])]).toEqual([['completed'], ['failed']]);
  });
});

describe('limits, across instances', () => {
  test('never more than maxConcurrency deliveries are under way', async () => {
    const seen = gauge('narrow', () => sleep(150));
    expect(await endings(await open('narrow', 45))).toEqual(['completed']);
    expect([seen.most, sentTo('narrow').length]).toEqual([3, 45]);
  });

  /** Ten runs whose messages the test takes over, as one batch of one lane. */
  async function batchOf(name) {
    const taken = [];
    const remove = stack.intercept((call) => {
      const messages = messagesIn(call).filter(({ MessageGroupId }) => MessageGroupId.includes(idOf(name)));
      if (messages.length === 0) return undefined;
      taken.push(...messages.map(({ MessageBody }) => JSON.parse(MessageBody)));
      const QueueUrl = call.input.QueueUrl.replace('.fifo', '-dlq.fifo');
      return { body: Buffer.from(JSON.stringify({ ...call.input, QueueUrl })) };
    });
    const addresses = await open(name, 10);
    await until(() => taken.length === 10);
    remove();
    const Records = taken.map((message) => sqsRecord(mapping().queueArn, message, { group: laneGroup(idOf(name), 0) }));
    return { addresses, Records };
  }

  test('a batch of one lane goes out together, unless maxConcurrency forbids it', async () => {
    const gate = Promise.withResolvers();
    const [wide, single] = [gauge('wide', () => gate.promise), gauge('single', () => sleep(30))];
    const batches = [await batchOf('wide'), await batchOf('single')];
    const answers = batches.map(({ Records }) => stack.live.functions.invoke(mapping().functionId, { Records }));
    await until(() => wide.now === 10);
    gate.resolve();
    expect(await Promise.all(answers)).toEqual([{ batchItemFailures: [] }, { batchItemFailures: [] }]);
    expect([single.most, await endings(batches.flatMap(({ addresses }) => addresses))]).toEqual([1, ['completed']]);
  });

  test('a stage whose message comes twice at once, and fails both times, is still delivered', async () => {
    const { addresses, Records } = await batchOf('twice');
    scripts.twice = async () => {
      if (sentTo('twice').length > 2) return 200;
      await until(() => sentTo('twice').length === 2);
      return 503;
    };
    const copies = [Records[0], { ...Records[0], messageId: 'copy' }];
    await stack.live.functions.invoke(mapping().functionId, { Records: copies });
    const { runId } = JSON.parse(Records[0].body);
    expect(await endings(addresses.filter((address) => address.runId === runId))).toEqual(['completed']);
  });

  test('a lane that is done is freed while another of its batch hangs', async () => {
    const gate = Promise.withResolvers();
    gauge('wide', () => gate.promise);
    const [slow, quick] = [(await batchOf('wide')).Records[0], (await batchOf('healthy')).Records[0]];
    const answer = stack.live.functions.invoke(mapping().functionId, { Records: [slow, quick] });
    const deleted = () =>
      stack.calls.filter(({ operation }) => operation === 'DeleteMessage').map(({ input }) => input.ReceiptHandle);
    await until(() => deleted().includes(quick.receiptHandle));
    expect(deleted()).not.toContain(slow.receiptHandle);
    gate.resolve();
    await answer;
  });

  test('a backlog goes out within a tenth of rateLimit over any ten seconds, and spends no attempt', async () => {
    const addresses = await open('limited', 100);
    expect(await endings(addresses)).toEqual(['completed']);
    const times = sentTo('limited').map(({ at }) => at);
    const windows = times.filter((start) => start + 10_000 <= times.at(-1));
    const counts = windows.map((start) => times.filter((at) => at >= start && at < start + 10_000).length);
    expect([times.length, counts.length > 30]).toEqual([100, true]);
    expect(Math.max(...counts)).toBeLessThanOrEqual(55);
    expect(Math.min(...counts)).toBeGreaterThanOrEqual(45);
  });
});

describe('whenDown: hold', () => {
  test('an outage longer than all retries gets only probes, and then every run completes', async () => {
    scripts.outage = () => 503;
    const addresses = await open('outage', 150);
    await expect.poll(() => healthNamed(stack, 'outage')).toMatchObject({ state: 'down', held: 150 });
    const from = sentTo('outage').length;
    await until(() => sentTo('outage').length >= from + 4);
    const probes = sentTo('outage').slice(from + 1);
    for (const [index, { at }] of probes.slice(1).entries()) expect(at - probes[index].at).toBeGreaterThanOrEqual(1000);

    const { token } = await stack.issue({ tenant: tenantNamed('outage') });
    const [stage] = (await stack.run(addresses.at(-1).runId, { token })).stages;
    expect(holdUpOf(stage, Date.now())).toMatch(/^held because test\/outage is down, [23] attempts left; times out in/);

    scripts.outage = () => 200;
    expect(await endings(addresses)).toEqual(['completed']);
    await expect
      .poll(() => healthNamed(stack, 'outage'))
      .toMatchObject({ state: 'healthy', held: 0, oldestHeldAt: null });
    expect(await rowsOf(stack, 'outage')).toEqual([]);
  });

  test('one invocation that is always refused opens no breaker, and holds up no other', async () => {
    scripts.poisoned = refusingFirst(500);
    const bad = await open('poisoned');
    await until(() => sentTo('poisoned').length >= 6);
    expect((await healthNamed(stack, 'poisoned')).state).toBe('healthy');
    expect([await endings(await open('poisoned', 5)), await endings(bad)]).toEqual([['completed'], ['failed']]);
  });

  test('429s slow the whole destination, and spend no attempt', async () => {
    const accepted = [];
    scripts.throttling = ({ at }) => {
      if (accepted.filter((time) => time > at - 1000).length >= 5) return 429;
      accepted.push(at);
      return 200;
    };
    const paces = new Set();
    const addresses = await open('throttling', 60);
    await until(async () => {
      paces.add((await healthNamed(stack, 'throttling')).slowedTo ?? 10);
      return accepted.length >= 60;
    }, 85_000);
    expect(await endings(addresses)).toEqual(['completed']);
    // Only a 429 at the new pace halves it again, so it stays near what the endpoint takes.
    expect(Math.min(...paces)).toBeGreaterThan(0.5);
    expect(sentTo('throttling').length).toBeLessThan(2.5 * 60);
    for (const address of addresses) expect(JSON.parse((await stored(address)).attempts[0])).toHaveLength(1);
  });
});

test('a drain whose deletes are slow releases each row once', async () => {
  await pause(stack.stores, idOf('draining'));
  const addresses = await open('draining', 3);
  await Promise.all(addresses.map(held));
  stack.calls.length = 0;
  const isDelete = (call) => stack.functionOf(call) === 'engine' && call.operation === 'DeleteItem';
  const remove = stack.intercept((call) => (isDelete(call) ? sleep(3000) : undefined));
  await resume(stack.stores, idOf('draining'));
  expect(await endings(addresses)).toEqual(['completed']);
  await expect.poll(() => rowsOf(stack, 'draining')).toEqual([]);
  remove();
  const sent = stack.calls.flatMap(messagesIn).map(({ MessageBody }) => JSON.parse(MessageBody));
  const released = sent
    .filter(({ stagewire, user }) => stagewire?.release && user.organisationId === 'draining')
    .map(({ runId }) => runId);
  expect(released.sort()).toEqual(addresses.map(({ runId }) => runId).sort());
});

describe('a probe', () => {
  test('whose row cannot be deleted leaves the count of held stages true', async () => {
    scripts.counted = () => 503;
    const addresses = await open('counted', 8);
    await expect.poll(() => healthNamed(stack, 'counted')).toMatchObject({ state: 'down' });
    let refused = 0;
    const isDelete = (call) => stack.functionOf(call) === 'engine' && call.operation === 'DeleteItem';
    const remove = stack.intercept((call) => (isDelete(call) && ++refused ? REFUSAL : undefined));
    await until(() => refused >= 2);
    await pause(stack.stores, idOf('counted'));
    remove();
    const uncounted = async () => (await rowsOf(stack, 'counted')).length - (await healthNamed(stack, 'counted')).held;
    await expect.poll(uncounted).toBe(0);
    scripts.counted = () => 200;
    await resume(stack.stores, idOf('counted'));
    expect(await endings(addresses)).toEqual(['completed']);
  });

  test('passes over the rows of stages that have moved on', async () => {
    scripts.littered = () => 503;
    const addresses = await open('littered', 8);
    await expect.poll(() => healthNamed(stack, 'littered')).toMatchObject({ state: 'down' });
    await pause(stack.stores, idOf('littered'));
    for (let n = 1; n <= 3; n++) {
      const gone = { runId: String(n).repeat(24), tenant: tenantNamed('littered'), operation: 'ask', round: 1 };
      const options = { id: `gone${n}`, pull: false, deadline: Date.now() + 3_600_000 };
      await stack.stores.backlog.put(idOf('littered'), { ...gone, attempts: 0, time: n, heldAt: n }, options);
    }
    await stack.stores.states.change(idOf('littered'), { set: { probeAfter: undefined } });
    scripts.littered = () => 200;
    await resume(stack.stores, idOf('littered'));
    expect(await endings(addresses)).toEqual(['completed']);
  });
});

describe('whenDown: fail', () => {
  test('each stage spends its retries, and the health says so', async () => {
    scripts.failing = () => 500;
    expect(await endings(await open('failing', 3))).toEqual(['failed']);
    const health = await healthNamed(stack, 'failing');
    expect([health.state, health.recentFailures[0].status, sentTo('failing').length]).toEqual(['down', 500, 9]);
  });

  test('resume hurries a stage that is backing off', async () => {
    scripts.waiting = () => (sentTo('waiting').length === 1 ? 503 : 200);
    const addresses = await open('waiting');
    expect(await held(addresses[0])).toMatchObject({ cause: 'backOff', attemptsLeft: 2 });
    await resume(stack.stores, idOf('waiting'));
    expect(await endings(addresses)).toEqual(['completed']);
  });
});

describe('a paused destination', () => {
  test('the command line names the pause of a stage that was held for a back-off', async () => {
    scripts.resting = () => 503;
    const [address] = await open('resting');
    expect(await held(address)).toMatchObject({ cause: 'backOff' });
    await pause(stack.stores, idOf('resting'));
    expect((await reportOn(stack.stores, await stored(address))).stages[0].held.cause).toBe('paused');
  });

  test('a held stage is due only at its deadline, so waiting costs it no call', async () => {
    await pause(stack.stores, idOf('paused'));
    const addresses = await open('paused', 5);
    for (const address of addresses) {
      await held(address);
      const { dueAt, stages } = await stored(address);
      expect(dueAt).toBe(stages[0].dispatch.at + stages[0].dispatch.timeoutMs);
    }
    expect([sentTo('paused'), await healthNamed(stack, 'paused')]).toMatchObject([[], { state: 'paused', held: 5 }]);
    await resume(stack.stores, idOf('paused'));
    expect(await endings(addresses)).toEqual(['completed']);
  });

  test('a stage that is cancelled or times out while held is never delivered, and leaves no row', async () => {
    await pause(stack.stores, idOf('cancelled'));
    const tenant = tenantNamed('cancelled');
    const { token } = await stack.issue({ tenant });
    const brief = { tenant, runId: await stack.launch('brief', {}, { token }) };
    const [long] = await open('cancelled');
    await Promise.all([held(brief), held(long)]);
    await cancelRun(stack.stores, await stored(long));
    expect(await endings([brief, long])).toEqual(['failed', 'cancelled']);
    await expect.poll(() => rowsOf(stack, 'cancelled')).toEqual([]);
    await expect.poll(async () => (await healthNamed(stack, 'cancelled')).held).toBe(0);

    await resume(stack.stores, idOf('cancelled'));
    expect(await endings(await open('cancelled'))).toEqual(['completed']);
    expect(sentTo('cancelled')).toHaveLength(1);
  });
});
