import { encodeCursor } from '../contract/cursors.ts';
import type { Listing } from '../destinations/listing.ts';
import { inTurns } from '../platform/turns.ts';
import { listedIn } from '../runs/listing.ts';
import { updateRun } from '../runs/update.ts';
import { type Run, stageOf } from '../workflow/run.ts';
import { setbackOf } from '../workflow/setbacks.ts';
import { retry } from '../workflow/transitions.ts';
import type { DeliveryBackend } from './backend.ts';
import type { ListedSetback } from './health/setbacks.ts';
import { setbacksAt } from './served.ts';

const PAGE = 100;
const AT_ONCE = 10;
/** A request ends after 29 seconds. */
const TIME_FOR_PAGES = 10_000;

/**
 * Retries the stages that have failed or timed out at a destination since a time. `nextCursor` leads to more. It goes
 * back in time, so a stage that fails again meanwhile is not met twice.
 */
export async function recover(
  runtime: DeliveryBackend,
  listing: Listing,
  { since, cursor: given }: { since: number; cursor?: string },
): Promise<{ retried: number; nextCursor: string | null }> {
  const stopAt = Date.now() + TIME_FOR_PAGES;
  let [retried, cursor] = [0, given && listedIn(given)];
  do {
    const page = await setbacksAt(runtime, listing, { since, cursor, limit: PAGE });
    const rows = page.rows.filter(({ recoverable }) => recoverable);
    retried += (await inTurns(AT_ONCE, rows, (row) => retryRow(runtime, row))).filter(Boolean).length;
    cursor = page.nextCursor;
  } while (cursor && Date.now() < stopAt);
  return { retried, nextCursor: cursor ? encodeCursor(cursor) : null };
}

async function retryRow(runtime: DeliveryBackend, row: ListedSetback): Promise<boolean> {
  const run = await runtime.runs.get(row);
  const stands = (current: Run): boolean => {
    const setback = setbackOf(current, stageOf(current, row.operation));
    return setback?.recoverable === true && setback.at === row.at;
  };
  const update =
    run &&
    (await updateRun(runtime, run, (current, actor) =>
      stands(current) ? retry(current, row.operation, actor) : current,
    ));
  return update?.status === 'written';
}
