import { bindingFor } from '../../config/bindings.ts';
import type { Listing } from '../../destinations/listing.ts';
import { isPulled } from '../../destinations/providers/capabilities.ts';
import { inTurns } from '../../platform/turns.ts';
import type { Hold } from '../../workflow/run.ts';
import { hold, isAt, stageOfRow } from '../backlog.ts';
import type { Job } from '../job.ts';
import { jobOf } from '../job.ts';
import type { Row } from '../rows.ts';
import { liesRight, timeOf } from '../rows.ts';
import type { DeliveryRuntime } from '../runtime.ts';

// A row lies where its stage was headed when it was held. A project may since have set or deleted a destination of its
// own, or the destination may have become another kind. The pump moves such a row when it meets it, and now and then
// goes through a whole backlog for those that it would not meet.

const PAGE = 200;
const AT_ONCE = 10;

/** A backlog, and the way to delete one of its rows. */
export interface Place {
  readonly id: string;
  remove(row: Row): Promise<void>;
}

/** The job of a row that is to be delivered from where it lies. Any other row is moved or deleted. */
export async function jobOfRow(runtime: DeliveryRuntime, place: Place, row: Row): Promise<Job | undefined> {
  const found = await stageOfRow(runtime, place.id, row);
  const job = found && (await jobOf(runtime, found.run, found.stage));
  if (job && belongs(row, place.id, job.listing)) return job;
  await leave(place, row, job && (await hold(runtime, job)));
  return undefined;
}

/** Deletes a row, unless its stage is now `held` in that very row. */
export async function leave(place: Place, row: Row, held: Hold | undefined): Promise<void> {
  if (!isAt(held, place.id, row)) await place.remove(row);
}

function belongs(row: Row, id: string, listing: Listing | undefined): boolean {
  return listing?.id === id && liesRight(row, isPulled(listing));
}

export interface Sort {
  /** Rows that were held before this need not wait for their time. */
  readonly hurriedAt: number;
  readonly after?: string;
  /** How many rows it has left in place so far. */
  readonly rows: number;
}

/** Sorts the next page. It reads a run only for a row that has to move. */
export async function sortPage(
  runtime: DeliveryRuntime,
  place: Place,
  sort: Sort,
  isTaken: (row: Row) => boolean,
): Promise<Sort & { readonly isDone: boolean }> {
  /** Whether the stage stays in this backlog. */
  async function sortRow(row: Row): Promise<boolean> {
    if (isTaken(row)) return true;
    const { tenant, workflowId: id, operation } = row;
    const binding =
      id === undefined ? undefined : bindingFor(runtime.config, { tenant, workflow: { id, name: '' } }, operation);
    const isHurried = row.heldAt <= sort.hurriedAt && timeOf(row.key) > Date.now();
    if (!isHurried && binding && belongs(row, place.id, await runtime.directory.find(binding, tenant))) return true;
    const job = await jobOfRow(runtime, place, row);
    if (job && isHurried) await leave(place, row, await hold(runtime, job, { from: Date.now() }));
    return job !== undefined;
  }
  const page = await runtime.backlog.read(place.id, { after: sort.after, limit: PAGE });
  const stayed = (await inTurns(AT_ONCE, page, sortRow)).filter(Boolean).length;
  return { ...sort, after: page.at(-1)?.key, rows: sort.rows + stayed, isDone: page.length < PAGE };
}
