import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { SendMessageBatchCommand } from '@aws-sdk/client-sqs';
import pLimit from 'p-limit';
import { handOff } from '../support/client.ts';
import { progressLine } from '../support/progress.ts';
import { startReceiver } from '../support/receiver.ts';
import { selfService } from '../support/stack.ts';
import { until } from '../support/until.ts';
import { LIKE_AWS, withDriver, withStack } from './apart.ts';
import { atRate, benchConfig, chain, inParallel, median, percentile, timed } from './rig.ts';

// What one customer does to another, with AWS's instances and scaling, and with every default.

const ROUNDS = 5;
const HEALTHY = { runs: 300, perSecond: 12 };
/** For the 50 sick destinations together, and again for the organisation with 45 projects. */
const SICK_PER_SECOND = 5;
const BACKLOG_EACH = 20;
const SLOW_MS = 14_000;
const BACKLOG = 5000;

const numbered = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const organisations = (kind, count) => numbered(count, (n) => ({ organisationId: `${kind}${n}`, projectId: 'main' }));
const TENANTS = {
  healthy: organisations('healthy', 450),
  hanging: organisations('hanging', 17),
  slow: organisations('slow', 17),
  limited: organisations('limited', 16),
  projects: numbered(45, (n) => ({ organisationId: 'hanging-projects', projectId: `p${n}` })),
};
const SICK = [...TENANTS.hanging, ...TENANTS.slow, ...TENANTS.limited];

function inTurn(list) {
  let next = 0;
  return () => list[next++ % list.length];
}

const spread = (times) => ({ p50: median(times), p99: percentile(times, 0.99), max: Math.max(...times) });

/** Lends `use` a warm stack on which each of `tenants` has its own webhook, for one operation. */
async function withCustomers(tenants, use) {
  const waiting = new Map();
  const world = { answer: (_tenant) => undefined, seen: new Map() };
  const receiver = await startReceiver(({ invocation }) => {
    receiver.requests.length = 0;
    world.seen.set(invocation.runId, (world.seen.get(invocation.runId) ?? 0) + 1);
    waiting.get(invocation.media.key)?.(performance.now());
    return world.answer(invocation.tenant);
  });
  const config = {
    workflows: { definitions: { one: { triggers: [{ devices: [{ key: 'gate' }] }], stages: chain(1) } } },
    forwarder: selfService({ s0: { completionMode: 'delivered' } }),
  };
  async function withClient(client) {
    const { token } = await client.issueOperator();
    async function manage({ organisationId, projectId }, method, path, body?) {
      const headers = { 'stagewire-organisation': organisationId, 'stagewire-project': projectId };
      const { status, text } = await client.request(method, `/destinations/s0${path}`, { token, headers, body });
      if (status >= 300) throw new Error(text);
    }
    const send = (user) => client.enqueue(handOff({ user }));
    /** The milliseconds from a hand-off to its invocation. */
    async function run(user) {
      const body = handOff({ user });
      const [arrival, since] = [new Promise((resolve) => waiting.set(body.key, resolve)), performance.now()];
      await client.enqueue(body);
      return (await arrival) - since;
    }
    await pLimit(4).map(tenants, (tenant) => manage(tenant, 'PUT', '', { provider: 'webhook', url: receiver.url }));
    const next = inTurn(tenants);
    await inParallel(1500, 10, () => run(next()));
    return use({ client, world, manage, send, run });
  }
  try {
    return await withStack(config, withClient, LIKE_AWS);
  } finally {
    await receiver.stop();
  }
}

/** `sickNeighbours`, and the figures that stand beside it. */
export async function measureNeighbours() {
  const { well, sick } = await besideSick();
  progressLine().say('Measuring sudden hangs, a flood and a drain…');
  const ratios = sick.map((times, round) => spread(times).p99 / spread(well[round]).p99);
  return {
    values: { sickNeighbours: median(ratios) },
    details: {
      ratios,
      allHealthyMs: spread(well.flat()),
      besideSickMs: spread(sick.flat()),
      besideSuddenHangsMs: await besideSuddenHangs(),
      openRunsBesideFloodMs: await besideFlood(),
      drainedPerSecond: await drainRate(),
    },
  };
}

const besideSick = () =>
  withCustomers(Object.values(TENANTS).flat(), async ({ world, manage, send, run }) => {
    const [healthy, ...others] = [TENANTS.healthy, SICK, TENANTS.projects].map(inTurn);
    async function round() {
      const count = (SICK_PER_SECOND * HEALTHY.runs) / HEALTHY.perSecond;
      const [times] = await Promise.all([
        atRate(HEALTHY.runs, HEALTHY.perSecond, () => run(healthy())),
        ...others.map((next) => atRate(count, SICK_PER_SECOND, () => send(next()))),
      ]);
      return times;
    }
    /** The first is not counted: instances start in it. */
    const rounds = async () => (await pLimit(1).map(numbered(1 + ROUNDS, String), round)).slice(1);

    const well = await rounds();
    for (const tenant of [...TENANTS.hanging, ...TENANTS.projects])
      await manage(tenant, 'PATCH', '', { timeout: '2m', whenDown: 'fail' });
    for (const tenant of TENANTS.limited) await manage(tenant, 'PATCH', '', { rateLimit: 0.2 });
    // Until every function's cache has those changes.
    await sleep(6000);
    world.answer = ({ organisationId }) =>
      organisationId.startsWith('hanging')
        ? Promise.withResolvers().promise
        : organisationId.startsWith('slow')
          ? sleep(SLOW_MS)
          : undefined;
    const limited = inTurn(TENANTS.limited);
    await inParallel(BACKLOG_EACH * TENANTS.limited.length, 4, () => send(limited()));
    return { well, sick: await rounds() };
  });

/** Fifty quick destinations turn slow in the same second, each with a delivery on its way. */
function besideSuddenHangs() {
  const [healthy, turning] = [organisations('healthy', 50), organisations('turning', 50)];
  return withCustomers([...healthy, ...turning], async ({ world, send, run }) => {
    const [nextHealthy, nextTurning] = [healthy, turning].map(inTurn);
    // Long enough for the forwarder's mapping to fall back to what this rate needs.
    await atRate(HEALTHY.runs, HEALTHY.perSecond, () => run(nextHealthy()));
    world.answer = ({ organisationId }) => (organisationId.startsWith('turning') ? sleep(SLOW_MS) : undefined);
    const [times] = await Promise.all([
      atRate(HEALTHY.runs, HEALTHY.perSecond, () => run(nextHealthy())),
      atRate(50, 50, () => send(nextTurning())).then(() => atRate(100, SICK_PER_SECOND, () => send(nextTurning()))),
    ]);
    await sleep(2 * SLOW_MS);
    return { ...spread(times), deliveredTwice: [...world.seen.values()].filter((count) => count > 1).length };
  });
}

/** From an open run's callback to its next invocation, while another tenant's hand-offs wait in their queue. */
const besideFlood = () =>
  withDriver((driver) =>
    withStack(
      benchConfig(driver.url, { two: chain(2), flood: [{ operation: 'other' }] }),
      async (client) => {
        await inParallel(500, 10, () => driver.run(client, 'two', { stages: 2 }));
        const gates = [];
        const beforeResult = (_runId, n) => (n === 0 ? new Promise((resolve) => gates.push(resolve)) : undefined);
        const open = atRate(100, 50, () => driver.run(client, 'two', { stages: 2, beforeResult }));
        await until(() => gates.length === 100);
        await enqueueAll(client, { device: { deviceKey: 'flood' }, user: { organisationId: 'flood' } });
        await atRate(100, HEALTHY.perSecond, () => gates.pop()());
        return spread((await open).map(({ latencies }) => latencies[1]));
      },
      LIKE_AWS,
    ),
  );

function drainRate() {
  const [user] = organisations('paused', 1);
  return withCustomers([user], async ({ client, world, manage }) => {
    await manage(user, 'POST', '/pause');
    await sleep(6000);
    world.seen.clear();
    await enqueueAll(client, { user });
    const own = await client.newTenant(user);
    await until(
      async () => (await client.request('GET', '/destinations/s0', own)).body.health.held >= BACKLOG,
      600_000,
    );
    const took = await timed(async () => {
      await manage(user, 'POST', '/resume');
      await until(() => world.seen.size >= BACKLOG, 600_000);
    });
    return (1000 * BACKLOG) / took;
  });
}

function enqueueAll({ sqs, outputs }, overrides) {
  const entry = (n) => ({
    Id: String(n),
    MessageBody: JSON.stringify(handOff(overrides)),
    MessageGroupId: randomUUID(),
  });
  const batch = () =>
    new SendMessageBatchCommand({ QueueUrl: outputs.WorkflowsQueueUrl, Entries: numbered(10, entry) });
  return inParallel(BACKLOG / 10, 20, () => sqs.send(batch()));
}
