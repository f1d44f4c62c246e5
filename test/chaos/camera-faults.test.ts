import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { addressOf, breachesIn, camerasConfig, clipsOf, endedRuns, handOffAll } from '../support/cameras.ts';
import { seeded } from '../support/random.ts';
import { REFUSAL } from '../support/refusal.ts';
import { until } from '../support/until.ts';
import { check, newLedger } from './checker.ts';
import { useInjection } from './injection.ts';

/** While it is set, the first clip of a scenario keeps its turn. */
let firstIsHeld;

/** Many runs are open at once, and a quicker sweeper would bury the engine in wakes. */
const PACE = { minuteMs: 2000, repairAfterMs: 5000 };

const rig = useInjection(
  camerasConfig,
  async ({ invocation }) => {
    if (invocation.stage.operation === 'track') await firstIsHeld?.promise;
    return 202;
  },
  PACE,
);
rig.endings = { cameras: ['resolved,resolved', 'resolved,skipped'] };

async function allEnded(clips) {
  rig.ledger.opened.push(...clips.map(addressOf));
  expect(breachesIn(await endedRuns(rig.stack, clips))).toEqual([]);
}

/** The second clip waits in line, and is skipped for its cooldown. The third is far enough to fire. */
async function threeClips() {
  const [first, second, third] = clipsOf(randomUUID(), 3);
  third.recordingTimestamp += 100;
  firstIsHeld = Promise.withResolvers();
  const stored = (clip) => rig.stack.stores.runs.get(addressOf(clip));
  await handOffAll(rig.stack, [first]);
  await until(async () => (await stored(first))?.stages.every(({ state }) => state !== 'waiting'));
  await handOffAll(rig.stack, [second]);
  await until(async () => (await stored(second))?.stages[0].gate?.checkedAt);
  firstIsHeld.resolve();
  await handOffAll(rig.stack, [third]);
  await allEnded([first, second, third]);
}

test.each(Object.entries(rig.FAULTS))(
  "cooldowns and turns hold when any one write to a camera's items %s",
  (_name, fault) => rig.playEveryFault(threeClips, fault, /^engine (Put|Delete)Item camera$/),
  600_000,
);

test('they also hold for many repeated clips, while calls fail and the engine is killed at random', async () => {
  rig.ledger = newLedger();
  const random = seeded(Number(process.env.SEED ?? 1));
  let struck = 0;
  const faults = [() => REFUSAL, () => REFUSAL, ...Object.values(rig.FAULTS)];
  const remove = rig.stack.intercept((call) => {
    if (rig.stack.functionOf(call) !== 'engine' || struck >= 18 || random() > 0.03) return undefined;
    return faults[struck++ % faults.length](call);
  });
  const clips = [1, 2, 3].flatMap(() => clipsOf(randomUUID(), 8));
  await handOffAll(rig.stack, [...clips, ...clips]);
  await allEnded(clips).finally(remove);
  expect(struck).toBeGreaterThan(10);
  expect(await check(rig.ledger, rig.stack.stores, rig.endings)).toEqual({ lost: [], doubled: [], hung: [] });
});
