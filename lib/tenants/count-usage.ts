import { DAY, HOUR } from '../contract/duration.ts';
import { sortableTime } from '../platform/layout.ts';
import { inTurns } from '../platform/turns.ts';
import type { RunStores } from '../runs/backend.ts';
import { operationsOf, type Progress, type Tally, type Usage, type UsageDay } from './usage.ts';

type Stores = Pick<RunStores, 'runs' | 'runIndex'> & { readonly usage: Usage };

const PAGE = 100;
const AT_ONCE = 5;
/** A run that is still open may dispatch more stages, so its day is counted again, ever more seldom. */
const FIRST_RECOUNT = HOUR;

const NOTHING: Tally = { runs: 0, stages: {} };

function plus({ runs, stages }: Tally, more: readonly (readonly string[])[]): Tally {
  const counts = new Map(Object.entries(stages));
  for (const operation of more.flat()) counts.set(operation, (counts.get(operation) ?? 0) + 1);
  return { runs: runs + more.length, stages: Object.fromEntries(counts) };
}

/** Counts a day's runs for as long as it has time. Without `from` in its answer, it has counted them all. */
export async function countDay(
  { runs, runIndex, usage }: Stores,
  { tenant, day, progress }: UsageDay,
  hasTime: () => boolean,
): Promise<Omit<Progress, 'from'> & Partial<Progress>> {
  const start = Date.parse(day);
  let { tally = NOTHING, hasOpenRuns = false } = progress ?? {};
  let from: string | undefined = progress?.from ?? sortableTime(start);
  do {
    const page = await runIndex.opened(tenant, from, start + DAY, PAGE);
    const found = (await runs.getAll(page.runs)).flatMap((run) => (run && run.startedAt < start + DAY ? run : []));
    tally = plus(tally, found.map(operationsOf));
    hasOpenRuns ||= found.some(({ state }) => state === 'running');
    from = page.next;
  } while (from && hasTime());
  return from ? { from, tally, hasOpenRuns } : { tally: plus(tally, await usage.kept(tenant, day)), hasOpenRuns };
}

/** Counts the days that have ended. */
export async function closeDays(stores: Stores, now: number, hasTime: () => boolean): Promise<void> {
  async function close(seen: UsageDay): Promise<void> {
    if (!hasTime()) return;
    const { from, tally, hasOpenRuns } = await countDay(stores, seen, hasTime);
    // It goes to the back of the line, so that one large tenant delays no other.
    if (from)
      return stores.usage.save(seen, { tally: seen.tally, progress: { from, tally, hasOpenRuns }, dueAt: now + 1 });
    const wait = Math.max(FIRST_RECOUNT, now - Date.parse(seen.day) - DAY);
    await stores.usage.save(seen, {
      tally: larger(seen.tally ?? NOTHING, tally),
      dueAt: hasOpenRuns ? now + wait : undefined,
    });
  }
  await inTurns(AT_ONCE, await stores.usage.due(now), close);
}

/** A later count lacks the runs that have expired since. */
function larger(a: Tally, b: Tally): Tally {
  const stages = new Map(Object.entries(a.stages));
  for (const [operation, count] of Object.entries(b.stages))
    stages.set(operation, Math.max(count, stages.get(operation) ?? 0));
  return { runs: Math.max(a.runs, b.runs), stages: Object.fromEntries(stages) };
}
