import type { EventType, FailedStage, RunEnding } from '../contract/events.ts';
import { clipStored } from '../contract/text.ts';
import { hasEnded, hasFailed, type OwedEvent, type Run, type Stage } from './run.ts';

/** The reasons of one ending share this much of the run's item. */
const REASONS_BYTES = 20_000;

/** Adds the events that a write causes to what the run owes, so that the same write stores them. */
export function oweEvents(before: Run | undefined, after: Run, types: readonly EventType[]): Run {
  if (types.length === 0) return after;
  const failures = after.stages.flatMap((stage, index) => failureOf(before?.stages[index], stage, index));
  const caused = [...failures, ...endingOf(before, after)].filter(({ type }) => types.includes(type));
  return caused.length === 0 ? after : { ...after, events: [...(after.events ?? []), ...caused] };
}

function failureOf(was: Stage | undefined, stage: Stage, index: number): OwedEvent[] {
  if (!hasEnded(stage) || !hasFailed(stage) || (was && hasFailed(was))) return [];
  const { operation, state, reason, dispatch, endedAt } = stage;
  const data = { operation, state, reason } as FailedStage;
  return [{ name: `e${index}r${dispatch.round}`, type: 'stagewire.stage.failed', at: endedAt, data }];
}

function endingOf(before: Run | undefined, { state, stages, endedAt, revision }: Run): OwedEvent[] {
  if (endedAt === undefined || before?.endedAt !== undefined) return [];
  const room = Math.floor(REASONS_BYTES / stages.length);
  // Why a stage fired or was skipped quotes inputs and results, which no event may hold.
  const outcomes = stages.map(({ operation, state, reason }) => ({
    operation,
    state,
    reason: state === 'resolved' || state === 'skipped' ? undefined : clipStored(reason ?? '', room),
  }));
  const data = { state, stages: outcomes } as RunEnding;
  return [{ name: `er${revision}`, type: 'stagewire.run.ended', at: endedAt, data }];
}

/** The run once its events are on their way. */
export function withoutEvents(run: Run): Run {
  return run.events ? { ...run, events: undefined } : run;
}
