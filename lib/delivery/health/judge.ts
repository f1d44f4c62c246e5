import { MINUTE } from '../../contract/duration.ts';
import { isThrottled } from '../policy.ts';
import { type DestinationState, minuteOf } from '../state.ts';
import { type ListedSetback, SETBACK_CAUSES } from './setbacks.ts';

// Whether a destination's work gets done. Nothing here reads a clock or a store.

export const FAILING_CAUSES = [...SETBACK_CAUSES, 'unclaimed', 'throttled'] as const;

export interface Failing {
  readonly cause: (typeof FAILING_CAUSES)[number];
  readonly since: number;
  readonly reason: string;
}

export interface Evidence {
  readonly state: Pick<DestinationState, 'flow' | 'lastResolvedAt' | 'lastHeardAt' | 'lastClaimAt'>;
  /** Newest first. */
  readonly setbacks: readonly Pick<ListedSetback, 'cause' | 'at' | 'error'>[];
  /** The stage that has waited longest for a claim. */
  readonly unclaimed?: { readonly since: number; readonly deadline: number };
}

/** A worker that is running asks for work, or reports on some, more often than this. */
const PATIENCE = 2 * MINUTE;

/**
 * A failure counts until it is retried, or a stage resolves in a later minute. Silence counts until any worker is heard in
 * a later minute. Whole minutes, since the stamps are exact to those: one that was skipped would have changed nothing.
 */
export function judge({ state, setbacks, unclaimed }: Evidence, now: number): Failing | undefined {
  const { flow, lastResolvedAt = 0, lastHeardAt = 0, lastClaimAt = 0 } = state;
  if (unclaimed) {
    const patience = Math.min(PATIENCE, (unclaimed.deadline - unclaimed.since) / 2);
    const lastSeenBy = (minuteOf(Math.max(lastClaimAt, lastHeardAt)) + 1) * MINUTE;
    if (Math.max(unclaimed.since, lastSeenBy) + patience <= now) {
      return { cause: 'unclaimed', since: unclaimed.since, reason: 'stages wait, and no worker asks for them' };
    }
  }
  if (flow.throttles && isThrottled(flow)) {
    return { cause: 'throttled', since: flow.throttles.since, reason: 'it answers 429 however slowly it is sent to' };
  }
  const lasting = setbacks.filter(
    ({ cause, at }) =>
      minuteOf(at) >= minuteOf(cause === 'silent' ? Math.max(lastHeardAt, lastResolvedAt) : lastResolvedAt),
  );
  const [newest, oldest] = [lasting[0], lasting.at(-1)];
  return newest && oldest && { cause: newest.cause, since: oldest.at, reason: newest.error };
}
