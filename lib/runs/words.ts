import type { HoldCause } from '../workflow/run.ts';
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

const HOLDS: Record<Exclude<HoldCause, 'backOff' | 'turn'>, string> = {
  down: 'is down',
  paused: 'is paused',
  rateLimit: 'is at its rate limit',
  slowed: 'asked for fewer deliveries',
  pull: 'has no worker that has claimed it yet',
};

/** What an open stage is waiting for. Nothing for a stage in any other state. */
export function holdUpOf(stage: StageView, now: number): string | undefined {
  if (stage.state !== 'dispatched' || !stage.deadline) return undefined;
  return `${awaited(stage, now)}; times out in ${formatElapsed(Date.parse(stage.deadline) - now)}`;
}

function awaited(
  { attempts, mode, round, held, destination, attemptsLeft, heartbeat }: StageView,
  now: number,
): string {
  if (mode === 'internal') return "waiting for the stage's reply";
  const to = destination === undefined ? '' : ` to ${destination}`;
  const left =
    attemptsLeft === undefined ? '' : `, ${attemptsLeft} ${attemptsLeft === 1 ? 'attempt' : 'attempts'} left`;
  // The pump does not record that it has begun a request.
  if (held?.cause === 'turn') return `an attempt${to} is under way, or waits for its turn${left}`;
  if (held && held.cause !== 'backOff') return `held because ${destination} ${HOLDS[held.cause]}${left}`;
  // Attempts from before a manual retry say nothing about this dispatch.
  const last = attempts.findLast((attempt) => attempt.round === round);
  if (last?.retryAt) {
    const wait = Date.parse(last.retryAt) - now;
    // Its destination may have gone down, or been paused, since the stage began to back off.
    if (held && wait <= 0) return `held until ${destination} can take its next attempt${left}`;
    return wait > 0
      ? `next attempt in ${formatElapsed(wait)}${to && `,${to}`}${left}`
      : `another attempt${to} is under way${left}`;
  }
  if (last?.outcome !== 'delivered') return `waiting for delivery${to}${left}`;
  const progress = heartbeat?.progress === undefined ? '' : `, ${Math.round(heartbeat.progress * 100)}% done`;
  return `waiting for the worker's callback${progress}`;
}
