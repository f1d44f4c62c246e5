import { wakeOf } from '../runs/wake.ts';
import type { EngineBackend } from './backend.ts';

/**
 * A removed operation's queue goes with its messages, and its stages would wait out their deadlines. So after such a
 * deployment every running run is woken once. Returns how many were in this sweep.
 */
export async function sweepRemovals(runtime: EngineBackend, now: number, hasTime: () => boolean): Promise<number> {
  const { config, deployed, runIndex, queues, repairAfterMs } = runtime;
  const operations = config.operations.map(({ name }) => name);
  const known = await deployed.get();
  if (String(known?.operations) !== String(operations)) {
    const isFewer = known?.operations.some((name) => !operations.includes(name));
    await deployed.put({ operations, removedAt: isFewer ? now : known?.removedAt });
    return 0;
  }
  // The engine gets its new configuration a little before or after the sweeper.
  if (known?.removedAt === undefined || now < known.removedAt + repairAfterMs) return 0;

  let [woken, after] = [0, known.after];
  do {
    const { runs, nextCursor } = await runIndex.inState('running', after);
    await queues.sendAll(queues.runs, runs.map(wakeOf));
    [woken, after] = [woken + runs.length, nextCursor];
  } while (after && hasTime());
  await deployed.put(after ? { ...known, after } : { operations });
  return woken;
}
