import type { VNode } from 'preact';
import type { Health } from '../../../delivery/health/health.ts';
import type { Attempt, RunState, Stage } from '../../../workflow/run.ts';

export type State =
  RunState | Stage['state'] | Attempt['outcome'] | Health['state'] | 'held' | 'unset' | 'inherited' | 'byProject';

/** Each state has a sign and a word, so that none is told by colour alone. */
const STATES: Record<State, readonly [sign: string, word: string]> = {
  running: ['●', 'Running'],
  completed: ['✓', 'Completed'],
  failed: ['✕', 'Failed'],
  noResult: ['○', 'No result'],
  cancelled: ['⊘', 'Cancelled'],
  waiting: ['○', 'Waiting'],
  dispatched: ['●', 'Dispatched'],
  held: ['‖', 'Held'],
  resolved: ['✓', 'Resolved'],
  timedOut: ['✕', 'Timed out'],
  skipped: ['–', 'Skipped'],
  delivered: ['✓', 'Delivered'],
  retrying: ['↻', 'Not delivered'],
  healthy: ['✓', 'Healthy'],
  down: ['✕', 'Down'],
  failing: ['!', 'Failing'],
  paused: ['‖', 'Paused'],
  unset: ['○', 'Not set'],
  inherited: ['↑', 'Set for the organisation'],
  byProject: ['↓', 'Set by projects'],
};

export function wordFor(state: State): string {
  return STATES[state][1];
}

export function StateLabel({ state }: { state: State }): VNode {
  return (
    <>
      <span aria-hidden="true">{`${STATES[state][0]} `}</span>
      {wordFor(state)}
    </>
  );
}

export function Badge({ state }: { state: State }): VNode {
  return (
    <span class="badge" data-state={state}>
      <StateLabel state={state} />
    </span>
  );
}
