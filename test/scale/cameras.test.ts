import { expect, test } from 'vitest';
import { breachesIn, camerasConfig, clipsOf, endedRuns, handOffAll } from '../support/cameras.ts';
import { startReceiver } from '../support/receiver.ts';
import { startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

const CAMERAS = 20;
/** `CLIPS=200` takes many minutes on the emulators. */
const CLIPS = Number(process.env.CLIPS ?? 10);
const PATIENCE = 120_000 + CAMERAS * CLIPS * 1000;

test(
  `${CLIPS} clips of each of ${CAMERAS} cameras, arriving together, are each seen once and one at a time`,
  async () => {
    const receiver = await startReceiver();
    const stack = await startStack(camerasConfig(receiver.url), { pace: { minuteMs: 5000, repairAfterMs: 120_000 } });
    try {
      const clips = Array.from({ length: CAMERAS }, (_, n) => clipsOf(`camera-${n}`, CLIPS)).flat();
      const tracked = () => receiver.requests.filter(({ invocation }) => invocation.stage.operation === 'track');
      await handOffAll(stack, clips);
      await until(() => receiver.requests.length >= clips.length && tracked().length >= clips.length, PATIENCE);
      const runs = await endedRuns(stack, clips);
      expect(breachesIn(runs)).toEqual([]);
      expect(
        tracked()
          .map(({ invocation }) => invocation.media.key)
          .sort(),
      ).toEqual(clips.map(({ key }) => key).sort());
      process.stderr.write(`${clips.length} clips took ${Math.round(stack.calls.length / clips.length)} calls each\n`);
    } finally {
      await Promise.all([stack.stop(), receiver.stop()]);
    }
  },
  2 * PATIENCE,
);
