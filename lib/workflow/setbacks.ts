import {
  deadlineOf,
  type EndedStage,
  hasEnded,
  hasFailed,
  isOpen,
  type OpenStage,
  type Run,
  type Stage,
} from './run.ts';

// A setback is a forwarded stage's failure, its timeout, or its worker's long silence. A destination's health is read
// from them. The write that causes or ends one also owes its listing, so a healthy run pays nothing.

export interface Setback {
  readonly kind: 'failed' | 'timedOut' | 'silent';
  readonly at: number;
  /** Whether `recover` retries it. A run that has completed or was cancelled is left alone. */
  readonly recoverable: boolean;
}

export function isForwardedStage(stage: Stage): stage is OpenStage | EndedStage {
  return 'dispatch' in stage && (stage.dispatch.mode === 'callback' || stage.dispatch.mode === 'delivered');
}

export function setbackOf({ state }: Run, stage: Stage | undefined): Setback | undefined {
  if (!stage || !isForwardedStage(stage)) return undefined;
  if (hasEnded(stage)) {
    const kind = stage.state === 'timedOut' ? 'timedOut' : 'failed';
    return hasFailed(stage)
      ? { kind, at: stage.endedAt, recoverable: state === 'running' || state === 'failed' }
      : undefined;
  }
  const { silentSince } = stage.dispatch;
  return silentSince ? { kind: 'silent', at: silentSince, recoverable: false } : undefined;
}

/** Adds the listings that a write calls for. Without `before`, those of every setback. */
export function oweSetbacks(before: Run | undefined, after: Run, now: number): Run {
  const owed = after.stages.flatMap((stage, index) => {
    const [was, is] = [before && setbackOf(before, before.stages[index]), setbackOf(after, stage)];
    return JSON.stringify(was) === JSON.stringify(is) ? [] : { name: `f${index}`, type: 'setback' as const, at: now };
  });
  // One that seems to be owed already is written anew, since the engine may just have struck it off.
  const others = after.events?.filter(({ name }) => !owed.some((each) => each.name === name)) ?? [];
  return owed.length === 0 ? after : { ...after, events: [...others, ...owed] };
}

/** When to look whether a stage's worker has fallen silent. A held stage has no worker. */
export function silenceDue(stage: Stage): number | undefined {
  if (!isOpen(stage) || stage.held || stage.dispatch.mode !== 'callback') return undefined;
  const { dispatch } = stage;
  return dispatch.silentSince === undefined ? Math.floor((dispatch.at + deadlineOf(dispatch)) / 2) : undefined;
}

export function noDestinationFor(operation: string): string {
  return `neither the project nor its organisation has set a destination for ${operation}`;
}

/** Whether a stage fired, and was skipped only because it had nowhere to go. */
export function lackedDestination({ state, operation, reason }: Stage): boolean {
  return state === 'skipped' && reason === noDestinationFor(operation);
}
