import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { SECOND } from '../contract/duration.ts';
import { messageOf } from '../contract/errors.ts';
import { manualRunId, type Tenant } from '../contract/identities.ts';
import type { Stores } from '../functions/stores.ts';
import { type RunSummary, recordingKey } from '../runs/item.ts';
import { replayLaunch } from '../workflow/replay.ts';
import { hasExpired } from '../workflow/run.ts';

export interface ReplayOptions {
  /** By id or key. */
  readonly workflow: string;
  /** Tells a later replay of the same recordings from a repeat of this one. */
  readonly label: string;
  /** Launches a second. */
  readonly rate?: number;
  readonly dryRun?: boolean;
  /** Has the API replay one run. */
  launch(source: RunSummary): Promise<unknown>;
  onProgress?(done: number, total: number): void;
}

export interface Replayed {
  readonly runId: string;
  readonly tenant: Tenant;
  readonly key: string;
  /** `earlier`: this replay has launched it before. `skipped`: it stopped before it came to this one. */
  readonly outcome: 'launched' | 'earlier' | 'failed' | 'skipped';
  readonly error?: string;
}

const AT_ONCE = 10;
/** With this many failures in a row, the cause lies with the workflow or the stack, and not with a recording. */
const FAILURES_TO_STOP = 10;

/**
 * Launches a workflow once for each recording of these runs, oldest first. The new run's id follows from the workflow,
 * the recording and the label, and not from the filter, so the table itself records how far a replay has come.
 */
export function replay(
  stores: Stores,
  newestFirst: readonly RunSummary[],
  options: ReplayOptions,
): Promise<Replayed[]> {
  const { workflow, label, rate, dryRun, launch, onProgress } = options;
  const sources = onePerRecording(newestFirst).reverse();
  const nextTurn = pacer(rate);
  let [done, failuresInRow, stopped] = [0, 0, false];

  async function replayOne(source: RunSummary): Promise<Replayed> {
    const { tenant, key } = source;
    const target = { runId: manualRunId(tenant, replayLaunch(workflow, label, key)), tenant, key };
    if (stopped) return { ...target, outcome: 'skipped' };
    try {
      const earlier = await stores.runs.get(target);
      if (earlier && !hasExpired(earlier, Date.now())) return { ...target, outcome: 'earlier' };
      if (!dryRun) {
        await nextTurn();
        await launch(source);
      }
      failuresInRow = 0;
      return { ...target, outcome: 'launched' };
    } catch (error) {
      stopped ||= ++failuresInRow >= FAILURES_TO_STOP;
      return { ...target, outcome: 'failed', error: messageOf(error) };
    } finally {
      onProgress?.(++done, sources.length);
    }
  }

  return pLimit(AT_ONCE).map(sources, replayOne);
}

/** Of each recording, the newest run. */
function onePerRecording(newestFirst: readonly RunSummary[]): RunSummary[] {
  const byRecording = Map.groupBy(newestFirst, ({ tenant, key }) => recordingKey(tenant, key));
  return [...byRecording.values()].flatMap((runs) => runs.slice(0, 1));
}

/** Each call waits for the next free moment. */
function pacer(perSecond = Number.POSITIVE_INFINITY): () => Promise<void> {
  let free = 0;
  return async () => {
    const at = Math.max(free, Date.now());
    free = at + SECOND / perSecond;
    if (at > Date.now()) await sleep(at - Date.now());
  };
}
