import type { StageView } from '../../../runs/view.ts';
import type { HoldCause } from '../../../workflow/run.ts';
import type { State } from '../ui/state.tsx';
import { formatAge } from '../ui/time.tsx';

const RELEASES: Record<Exclude<HoldCause, 'backOff' | 'turn'>, string> = {
  down: 'It is delivered when the destination answers again. Waiting spends no attempt.',
  paused: 'It is delivered when the destination is resumed. Waiting spends no attempt.',
  rateLimit: "It is delivered in its turn, within the destination's rate limit.",
  slowed: 'It is delivered in its turn, at the slower pace that the destination asked for.',
  pull: 'A worker has to claim it.',
};

/** To the API, a held stage is `dispatched`. */
export function shownState({ state, held }: StageView): State {
  return held && held.cause !== 'backOff' && held.cause !== 'turn' ? 'held' : state;
}

/** What becomes of an open stage that goes to a destination. */
export function nextStepOf(
  { state, held, attempts, attemptsLeft, round, leaseUntil }: StageView,
  now: number,
): string | undefined {
  if (state !== 'dispatched' || attemptsLeft === undefined) return undefined;
  if (held && held.cause !== 'backOff' && held.cause !== 'turn') return RELEASES[held.cause];
  if (attempts.findLast((attempt) => attempt.round === round)?.outcome === 'delivered') {
    if (!leaseUntil) return 'The worker sends its result, or the stage times out.';
    const then = attemptsLeft > 0 ? 'it is delivered again' : 'the stage fails';
    return `If the worker stays silent for ${formatAge(Date.parse(leaseUntil) - now)} more, ${then}.`;
  }
  return attemptsLeft > 1
    ? `If the attempt fails or gets no answer, up to ${attemptsLeft - 1} more can follow.`
    : 'One attempt is left. If it fails or gets no answer, the stage fails.';
}
