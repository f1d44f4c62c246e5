import { withDriver, withStack } from './apart.ts';
import { bareRun } from './bare.ts';
import { benchConfig, chain, inParallel, median, sideBySide, timed } from './rig.ts';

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
