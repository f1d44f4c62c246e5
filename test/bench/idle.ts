import { readFileSync } from 'node:fs';
import { ROOT } from '../support/files.ts';
import { startStack } from '../support/stack.ts';
import { LOG_EVENT_BYTES, MINUTES_A_MONTH, MONTHLY, PRICES, platformLogBytes } from './prices.ts';
import { DEPLOYED_PACE, median, sum, timed } from './rig.ts';

/** Lambda keeps five long polls of 20 seconds open on each queue. */
const POLLS_A_MINUTE = 15;

/** Dollars for a month in which the repository's own configuration gets no work, by part. */
export async function idleMonth() {
  const config = readFileSync(`${ROOT}/stagewire.yaml`, 'utf8').replace('./examples', `${ROOT}/examples`);
  const stack = await startStack(config, { pace: { ...DEPLOYED_PACE, minuteMs: 3_600_000 } });
  try {
    const { functions, mappings, resources } = stack.live.deployment;
    const sweeper = functions.find(({ name }) => name === 'sweeper');
    const sweep = () => timed(() => stack.live.functions.invoke(sweeper.id, {}));
    const times = [];
    for (let n = 0; n < 21; n++) times.push(await sweep());
    const reads = [];
    stack.intercept(({ caller }) => void (caller === sweeper.id && reads.push(caller)));
    await sweep();

    const line = stack.logs.findLast((each) => each.includes('"Sweeps"'));
    const oneSweep =
      reads.length * PRICES.readUnit +
      PRICES.lambdaRequest +
      (median(times) / 1000) * (sweeper.memoryMb / 1024) * PRICES.lambdaGbSecond +
      ((line.length + LOG_EVENT_BYTES + platformLogBytes(sweeper)) / 2 ** 30) * PRICES.logGb;
    const ofType = (name) => resources.filter(({ type }) => type.endsWith(`::${name}`));
    const watched = ofType('Alarm').map(
      ({ properties }) => properties.Metrics?.filter((each) => each.MetricStat).length ?? 1,
    );
    const parts = {
      polling: (mappings.length * POLLS_A_MINUTE * MINUTES_A_MONTH * PRICES.sqsRequest) / 1e6,
      sweeper: (oneSweep * MINUTES_A_MONTH) / 1e6,
      alarms: sum(watched) * MONTHLY.alarmMetric,
      metrics: JSON.parse(line)._aws.CloudWatchMetrics[0].Metrics.length * MONTHLY.metric,
      dashboard: ofType('Dashboard').length * MONTHLY.dashboard,
      secrets: ofType('Secret').length * MONTHLY.secret,
    };
    return { idleDeployment: sum(Object.values(parts)), ...parts };
  } finally {
    await stack.stop();
  }
}
