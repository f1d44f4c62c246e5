import { LRUCache } from 'lru-cache';
import { SECOND } from '../../contract/duration.ts';
import type { Receipt } from '../../destinations/core/transport.ts';
import { tenantKey } from '../../platform/layout.ts';
import type { Load } from '../../platform/load.ts';
import type { LogFields, Telemetry } from '../../platform/telemetry.ts';
import { errorFields } from '../../platform/telemetry.ts';
import type { Sent } from '../attempt.ts';
import { bytesOf, record, recordFree, send, sentOf } from '../attempt.ts';
import { watch } from '../health/stamps.ts';
import type { Job } from '../job.ts';
import { orFail } from '../job.ts';
import type { Verdict } from '../policy.ts';
import { isThrottled, spendsAttempt, verdictOf } from '../policy.ts';
import type { Row } from '../rows.ts';
import { timeOf } from '../rows.ts';
import type { DeliveryRuntime } from '../runtime.ts';
import { failureOf } from '../state.ts';
import type { Keeper } from './keeper.ts';
import type { Place } from './sorting.ts';
import { leave } from './sorting.ts';

/** The requests that a pump has open to one destination, and the records that follow them. */
export interface Requests {
  /** How many the destination has now. */
  readonly open: number;
  /** Those that are open, or still being recorded. */
  work(): Promise<unknown>[];
  /** Whether this row's stage is being delivered, or rests after a call to AWS has failed. */
  isTaken(row: Row): boolean;
  rest(row: Row, error: unknown): void;
  start(keeper: Keeper, row: Row, job: Job, startBy: number): void;
}

export interface Listener {
  /** A request has ended, or its record is written. With `time`, its row can go again then. */
  stir(time?: number): void;
  /** A row is left alone until then. */
  rests(until: number): void;
  recovered(): void;
}

export const REST = SECOND;

const CRASH: Receipt = { outcome: 'unavailable', error: 'the function that sent this delivery crashed' };

export function reportRetry({ log, count }: Telemetry, fields: LogFields, error: unknown): void {
  count('MessageErrors');
  log.error('the pump will try again', { ...fields, ...errorFields(error) });
}

/** `culprit` is the row whose request crashed the last pump. It gets a failed attempt in place of another request. */
export function createRequests(
  runtime: DeliveryRuntime,
  { load, place, listener, culprit }: { load: Load; place: Place; listener: Listener; culprit(row: Row): boolean },
): Requests {
  const work = new Map<string, Promise<unknown>>();
  const resting = new LRUCache<string, true>({ max: 1000, ttl: REST, ttlResolution: 0 });
  const stageOf = ({ tenant, runId, operation }: Row): string => `${tenantKey(tenant)} ${runId} ${operation}`;
  let open = 0;

  async function request(
    keeper: Keeper,
    row: Row,
    job: Job,
    startBy: number,
  ): Promise<{ sent: Sent; verdict: Verdict }> {
    const hasCrashed = culprit(row);
    const sent = hasCrashed
      ? sentOf(runtime, job, CRASH, Date.now())
      : await load.carry(bytesOf(job), () => send(runtime, job, { startBy, during: load.waitFor }));
    const { receipt, made } = sent;
    const verdict = hasCrashed ? 'crashed' : verdictOf(keeper.listing, receipt);
    const wasDown = keeper.flow.breaker.state === 'open';
    const retryAfterMs = 'retryAfterMs' in receipt ? receipt.retryAfterMs : undefined;
    keeper.observe(
      { kind: 'attempted', verdict, runId: row.runId, startedAt: made.at, retries: job.binding, retryAfterMs },
      { operation: row.operation, failures: failureOf(receipt, row.runId, Date.now()) },
    );
    if (isThrottled(keeper.flow)) await watch(runtime, keeper.listing);
    if (wasDown && verdict === 'delivered') listener.recovered();
    return { sent, verdict };
  }

  /** Gives the time from which the stage can go again, if it stays. */
  async function deliver(keeper: Keeper, row: Row, job: Job, startBy: number): Promise<number | undefined> {
    open++;
    const ended = await orFail(runtime, job.run, job.stage, () => request(keeper, row, job, startBy)).finally(() => {
      open--;
      listener.stir();
    });
    if (ended && !spendsAttempt(ended.verdict, keeper.flow, keeper.listing)) {
      await recordFree(runtime, job, ended.sent);
      return Date.now();
    }
    const held = ended && (await record(runtime, job, ended.sent));
    await leave(place, row, held);
    return held && timeOf(held.row);
  }

  function rest(row: Row, error: unknown): void {
    reportRetry(runtime, { runId: row.runId, ...row.tenant, operation: row.operation }, error);
    resting.set(stageOf(row), true);
    listener.rests(Date.now() + 1.1 * REST);
  }

  return {
    rest,
    get open() {
      return open;
    },
    work: () => [...work.values()],
    isTaken: (row) => work.has(stageOf(row)) || resting.has(stageOf(row)),
    start(keeper, row, job, startBy) {
      const delivering = deliver(keeper, row, job, startBy)
        .catch((error: unknown) => void rest(row, error))
        .then((time) => {
          work.delete(stageOf(row));
          // After the last, a pass finds out whether any row is left.
          listener.stir(work.size === 0 ? Date.now() : time);
        });
      work.set(stageOf(row), delivering);
    },
  };
}
