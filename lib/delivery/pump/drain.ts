import { SECOND } from '../../contract/duration.ts';
import { isPulled } from '../../destinations/providers/capabilities.ts';
import { CACHED_FOR } from '../../destinations/stored.ts';
import type { Job } from '../job.ts';
import type { Flow } from '../policy.ts';
import { allowance, isHolding, LONGEST_WAIT, nextStart } from '../policy.ts';
import type { Entry } from '../rosters.ts';
import type { Row } from '../rows.ts';
import type { DeliveryRuntime } from '../runtime.ts';
import type { Keeper } from './keeper.ts';
import { openKeeper } from './keeper.ts';
import { createReader } from './reader.ts';
import { createRequests, REST, reportRetry } from './requests.ts';
import type { Place, Sort } from './sorting.ts';
import { jobOfRow, sortPage } from './sorting.ts';
import type { Turn } from './turn.ts';

/** A pump's work on one destination. */
export interface Drain {
  /** Does what can be done now, and waits for no request. It never rejects. */
  advance(entry: Entry): Promise<void>;
  /** When there is more to do, unless a request ends or a notice comes first. */
  readonly nextAt: number;
  /** Its backlog is empty, and it is off the roster. */
  readonly isDropped: boolean;
  work(): Promise<unknown>[];
  /** Stores its flow and its count. */
  save(): Promise<void>;
}

const NEVER = Number.POSITIVE_INFINITY;
/** A pause applies within five seconds. */
const MAX_STATE_AGE = 2 * SECOND;
/** What one pump has under way. Lambda gives a function 1,024 open files. */
const PUMP = { requests: 500, bytes: 64_000_000 };
/** A tenant's endpoint gets this many at once, unless its `maxConcurrency` says otherwise. */
const USUAL_AT_ONCE = 100;
/** The runs that are read in one call. */
const ROWS_PER_STEP = 25;
/** When to look again while the pump is full. */
const SOON = 100;

export function createDrain(runtime: DeliveryRuntime, turn: Turn, id: string, onStir: () => void): Drain {
  const reader = createReader(runtime.backlog, id);
  let keeper: Keeper | undefined;
  let call: string | undefined;
  let sort: Sort | undefined;
  let culprit: string | undefined;
  /** Its rows cannot move, or only as probes, and the last look found none. */
  let foundNone = false;
  let [nextAt, readAt, removed, stirs] = [0, 0, 0, 0];
  let isDropped = false;

  const place: Place = {
    id,
    async remove({ key }) {
      if (await runtime.backlog.remove(id, key)) removed++;
    },
  };
  const requests = createRequests(runtime, {
    load: turn.load,
    place,
    culprit(row) {
      const isGuilty = row.key === culprit;
      if (isGuilty) culprit = undefined;
      return isGuilty;
    },
    listener: {
      stir(time) {
        if (time !== undefined) reader.expect(time);
        [nextAt, stirs] = [0, stirs + 1];
        onStir();
      },
      rests(until) {
        reader.restUntil(until);
        this.stir();
      },
      recovered() {
        sort = { hurriedAt: Date.now(), rows: 0 };
      },
    },
  });

  async function refresh(): Promise<void> {
    const startedAt = Date.now();
    const listing = await runtime.directory.get(id);
    if (listing && keeper && listing.createdAt === keeper.listing.createdAt) await keeper.refresh(listing);
    else {
      const isFirst = readAt === 0;
      keeper = listing && (await openKeeper(runtime, listing, turn.startedAt));
      if (!keeper) sort ??= { hurriedAt: 0, rows: 0 };
      if (isFirst && turn.followsCrash) {
        culprit = keeper?.flow.suspect?.row;
        keeper?.observe({ kind: 'crashed' });
      }
    }
    readAt = startedAt;
  }

  /** Acts on the entry's times that have come, and gives the next that has not. */
  function hear(own: Keeper, { hurryAt = 0, sortAt = 0, throttledUntil = 0 }: Entry): number {
    const { heard } = own;
    const now = Date.now();
    if (isPulled(own.listing)) own.observe({ kind: 'pulled' });
    if (throttledUntil > (heard.throttledUntil ?? 0)) own.observe({ kind: 'throttled', until: throttledUntil });
    heard.throttledUntil = Math.max(throttledUntil, heard.throttledUntil ?? 0);
    const isHurried = hurryAt <= now && hurryAt > (heard.hurryAt ?? 0);
    if (isHurried) {
      own.observe({ kind: 'hurried' });
      [heard.hurryAt, heard.sortAt, sort] = [hurryAt, undefined, undefined];
    }
    const sortedAt = heard.sortAt ?? 0;
    if (!sort && ((sortAt <= now && sortAt > sortedAt) || sortedAt + LONGEST_WAIT <= now)) {
      sort = { hurriedAt: heard.hurryAt ?? 0, rows: 0 };
    }
    return Math.min(...[hurryAt, sortAt].filter((time) => time > now));
  }

  let sortStartedAt = 0;
  async function sortFurther(current: Sort): Promise<void> {
    if (current.after === undefined) sortStartedAt = Date.now();
    const next = await sortPage(runtime, place, current, requests.isTaken);
    reader.expect(Date.now());
    // A delivery may have begun another sort meanwhile.
    if (sort !== current) return;
    sort = next.isDone ? undefined : next;
    if (!next.isDone) return;
    foundNone = next.rows === 0;
    if (keeper) keeper.heard.sortAt = sortStartedAt;
  }

  /** A probe takes the stage after the last one's, whatever its own time. */
  async function probeRows({ probedRow }: Flow): Promise<Row[]> {
    const firstAfter = (after?: string): Promise<Row[]> => runtime.backlog.read(id, { after, limit: 1 });
    const later = probedRow === undefined ? [] : await firstAfter(probedRow);
    const rows = later.length > 0 ? later : await firstAfter();
    foundNone = rows.length === 0;
    return rows.filter((row) => !requests.isTaken(row));
  }

  /** Starts the requests that may go now, and gives the time at which more may. */
  async function startRequests(own: Keeper): Promise<number> {
    const { listing } = own;
    const fair = Math.max(1, Math.floor(PUMP.requests / turn.roster.entries.size));
    const atOnce = Math.min(fair, listing.maxConcurrency ?? (listing.tenant ? USUAL_AT_ONCE : fair));
    const room = (): number => allowance(own.flow, listing, { open: requests.open, atOnce }, Date.now());
    const isProbing = isHolding(own.flow, listing);
    const readyAt = (): number => (isHolding(own.flow, listing) ? (foundNone ? NEVER : 0) : reader.nextAt);
    const mayGoAt = (): number => Math.max(readyAt(), nextStart(own.flow, listing));
    if (mayGoAt() > Date.now()) return mayGoAt();
    // The end of a request makes room.
    if (room() === 0) return NEVER;
    const isFull = (): boolean => turn.load.bytes >= PUMP.bytes;
    if (isFull()) return Date.now() + SOON;
    const startBy = await turn.startBy(listing.timeoutMs);
    // These rows are for the next turn.
    if (startBy === undefined) return NEVER;

    const rows = await (isProbing
      ? probeRows(own.flow)
      : reader.next(Math.min(room(), ROWS_PER_STEP), requests.isTaken));
    if (isProbing && rows.length === 0) return foundNone ? NEVER : Date.now() + REST;
    const examine = (row: Row): Promise<Job | undefined> =>
      jobOfRow(runtime, place, row).catch((error: unknown) => void requests.rest(row, error));
    const jobs = await Promise.all(rows.map(examine));
    for (const [index, row] of rows.entries()) {
      const job = jobs[index];
      // A row that has moved or gone may have been the last.
      if (!job || requests.isTaken(row)) reader.expect(Date.now());
      else if (isPulled(job.listing)) reader.restUntil(Date.now() + REST);
      else if (room() === 0 || isFull()) reader.putBack([row]);
      else {
        own.observe({ kind: 'started', row: row.key });
        // The next pump must know of a request that may crash this one, and of a wait that outlasts the lease.
        if (own.flow.suspect || nextStart(own.flow, listing) > startBy + listing.timeoutMs) await own.save();
        requests.start(own, row, job, startBy);
      }
    }
    return mayGoAt();
  }

  async function save(): Promise<void> {
    await keeper?.save();
    const count = removed;
    removed = 0;
    if (count > 0) await runtime.rosters.uncount(turn.share, id, count);
  }

  async function work(entry: Entry): Promise<number> {
    const isCalled = entry.call !== call;
    if (isCalled) {
      foundNone = false;
      reader.expect(Date.now());
    }
    if (isCalled || Date.now() - readAt >= MAX_STATE_AGE) await refresh();
    if (isCalled && !keeper) sort ??= { hurriedAt: 0, rows: 0 };
    call = entry.call;
    const noticeAt = keeper ? hear(keeper, entry) : NEVER;
    if (sort) await sortFurther(sort);

    const moving = keeper && !keeper.isPaused && !isPulled(keeper.listing) ? keeper : undefined;
    const startAt = moving ? await startRequests(moving) : NEVER;
    if (reader.nextAt > Date.now()) keeper?.offerDirect();
    const isEmpty = moving && !isHolding(moving.flow, moving.listing) ? reader.isEmpty : foundNone;
    if (isEmpty && !sort && noticeAt === NEVER && requests.work().length === 0) return drop(entry);
    if ((keeper?.saveAt ?? 0) <= Date.now()) await save();
    const sortAt = sort ? 0 : (keeper?.heard.sortAt ?? Date.now()) + LONGEST_WAIT;
    return Math.min(startAt, noticeAt, sortAt, requests.work().length > 0 ? (keeper?.saveAt ?? NEVER) : NEVER);
  }

  async function drop(entry: Entry): Promise<number> {
    keeper?.observe({ kind: 'emptied' });
    await (keeper ? keeper.save() : runtime.states.end(id, readAt - CACHED_FOR));
    isDropped = await runtime.rosters.drop(turn.share, id, entry.call);
    if (!isDropped) return Date.now() + REST;
    removed = 0;
    return NEVER;
  }

  return {
    save,
    work: requests.work,
    get nextAt() {
      return nextAt;
    },
    get isDropped() {
      return isDropped;
    },
    async advance(entry) {
      if (entry.call === call && (isDropped || nextAt > Date.now())) return;
      isDropped = false;
      const before = stirs;
      const at = await work(entry).catch((error: unknown) => {
        reportRetry(runtime, { destination: keeper?.listing.name ?? id }, error);
        [call, readAt] = [entry.call, Math.min(readAt, 1)];
        reader.expect(Date.now());
        return Date.now() + REST;
      });
      nextAt = stirs === before ? at : 0;
    },
  };
}
