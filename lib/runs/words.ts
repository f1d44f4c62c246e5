import type { StageView } from './view.ts';

// How the command line and the console put a run into words.

export function formatElapsed(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))}ms`;
  if (milliseconds < 120_000) return `${(milliseconds / 1000).toFixed(1)}s`;
  if (milliseconds < 7_200_000) return `${Math.round(milliseconds / 60_000)}m`;
  return milliseconds < 172_800_000
    ? `${Math.round(milliseconds / 3_600_000)}h`
    : `${Math.round(milliseconds / 86_400_000)}d`;
}

/** What an open stage is waiting for. Nothing for a stage in any other state. */
export function holdUpOf({ state, deadline, attempts, mode, round }: StageView, now: number): string | undefined {
  if (state !== 'dispatched' || !deadline) return undefined;
  // Attempts from before a manual retry say nothing about this dispatch.
  const last = attempts.findLast((attempt) => attempt.round === round);
  const waiting = last?.retryAt
    ? `next attempt in ${formatElapsed(Date.parse(last.retryAt) - now)}`
    : `waiting for ${mode === 'internal' ? "the stage's reply" : last?.outcome === 'delivered' ? "the worker's callback" : 'delivery'}`;
  return `${waiting}; times out in ${formatElapsed(Date.parse(deadline) - now)}`;
}
