import { setTimeout as sleep } from 'node:timers/promises';
import { handOff } from '../support/client.ts';
import { until } from '../support/until.ts';
import { withDriver, withStack } from './apart.ts';
import { bareRun } from './bare.ts';
import { atRate, benchConfig, chain, documentOf, inParallel, median, percentile, sideBySide, timed } from './rig.ts';

const RUNS_PER_ROUND = 1000;
const IN_FLIGHT = 100;

export function measureThroughput() {
  return withDriver((driver) =>
    withStack({ ...benchConfig(driver.url, { one: chain(1) }), services: { bare: {} } }, async (client) => {
      const rate = (run) => async () =>
        (1000 * RUNS_PER_ROUND) / (await timed(() => inParallel(RUNS_PER_ROUND, IN_FLIGHT, run)));
      const sides = {
        bare: rate(bareRun(client, client.stageQueueUrls.bare)),
        stagewire: rate(() => driver.run(client, 'one')),
      };
      await sideBySide(2, sides);
      const { bare, stagewire } = await sideBySide(3, sides);
      return {
        values: { throughput: median(stagewire) / median(bare) },
        details: { runsPerSecond: { stagewire: median(stagewire), bare: median(bare) } },
      };
    }),
  );
}

const HANGING_RUNS = 600;
/** Far below what the machine can take, or the tail would be the queue for its CPU. */
const RUNS_PER_SECOND = 12;

export function measureIsolation() {
  let gate = Promise.withResolvers();
  let held = 0;
  const hold = ({ stage }) => {
    if (stage.operation !== 'stuck') return undefined;
    held++;
    return gate.promise;
  };
  const workflows = { two: chain(2), stuck: [{ operation: 'stuck' }] };
  return withDriver(
    (driver) =>
      withStack(benchConfig(driver.url, workflows, {}, { timeout: '2m' }), (client) => measure(driver, client)),
    hold,
  );

  async function measure(driver, client) {
    const healthy = async () =>
      (await atRate(100, RUNS_PER_SECOND, () => driver.run(client, 'two', { stages: 2 }))).map(
        ({ latencies }) => latencies,
      );
    // More than the operation's concurrency can take at once, so that every slot hangs and a backlog waits.
    async function besideHanging() {
      [gate, held] = [Promise.withResolvers(), 0];
      await inParallel(HANGING_RUNS, 20, () => client.enqueue(handOff({ device: { deviceKey: 'stuck' } })));
      await driver.run(client, 'two', { stages: 2 });
      // The burst itself is load, not hanging: wait until the slots have filled.
      for (let before = 0; held < 50 || held > before; await sleep(500)) before = held;
      const latencies = await healthy();
      gate.resolve();
      await until(() => held >= HANGING_RUNS);
      await inParallel(20, 1, () => driver.run(client, 'two', { stages: 2 }));
      return latencies;
    }
    await inParallel(2000, 10, () => driver.run(client, 'two', { stages: 2 }));
    const { alone, beside } = await sideBySide(6, { alone: healthy, beside: besideHanging });
    const spread = (rounds, hop) => {
      const times = rounds.flat().map((latencies) => latencies[hop]);
      return { p50: median(times), p99: percentile(times, 0.99) };
    };
    return {
      values: { isolation: Math.max(...[0, 1].map((hop) => spread(beside, hop).p99 / spread(alone, hop).p99)) },
      details: {
        handOffToInvocationMs: spread(alone, 0),
        callbackToNextInvocationMs: spread(alone, 1),
        handOffBesideHangingMs: spread(beside, 0),
        callbackBesideHangingMs: spread(beside, 1),
      },
    };
  }
}

export function measureGrowth() {
  return withDriver(async (driver) => {
    const withBindings = (count, workflows) => {
      const config = benchConfig(driver.url, workflows, { s1: { fields: { results: { path: 'results' } } } });
      const { bindings } = config.forwarder;
      while (bindings.length < count) bindings.push({ ...bindings[0], organisationId: `customer-${bindings.length}` });
      return config;
    };
    const workflows = { two: chain(2), four: chain(4), forty: chain(40) };
    const time = (client, workflow, options) => () => timed(() => driver.run(client, workflow, options));
    async function ratio(rounds, usual, tenfold) {
      await sideBySide(3, { usual, tenfold });
      const times = await sideBySide(rounds, { usual, tenfold });
      return median(times.tenfold) / median(times.usual);
    }
    const growth = await withStack(withBindings(50, workflows), (few) =>
      withStack(withBindings(500, workflows), async (many) => {
        const sized = (bytes) => time(few, 'two', { stages: 2, result: documentOf(bytes) });
        return {
          bindings: await ratio(41, time(few, 'two', { stages: 2 }), time(many, 'two', { stages: 2 })),
          resultSize: await ratio(9, sized(100_000), sized(1_000_000)),
          stages: await ratio(31, time(few, 'four', { stages: 4 }), time(few, 'forty', { stages: 40 })),
        };
      }),
    );
    return { values: { growth: Math.max(...Object.values(growth)) }, details: { growth } };
  });
}
