import { LIMITS } from '../contract/limits.ts';
import { clipStored } from '../contract/text.ts';
import {
  type Actor,
  awaitsRouting,
  type Dispatch,
  deadlineOf,
  type EndedStage,
  expiryOf,
  type Hold,
  hasEnded,
  hasExpired,
  hasFailed,
  isOpen,
  type Lease,
  leaseOf,
  type OpenStage,
  type Outcome,
  owesEffects,
  type Run,
  type RunState,
  resultsOf,
  type Stage,
  sendingOf,
  stageOf,
  type Target,
} from './run.ts';

// The transitions that need neither the run's plan nor its documents. routing.ts has the others.

export function endStage(stage: OpenStage, outcome: Outcome, { now, nonce }: Actor): EndedStage {
  const ended = { ...stage, ...outcome, endedAt: now, by: nonce };
  return outcome.state === 'resolved' ? ended : { ...ended, reason: clipStored(outcome.reason, LIMITS.reasonBytes) };
}

/** One dispatch of a stage; without `round`, whichever is open. */
export interface StageAddress {
  readonly operation: string;
  readonly round?: number;
}

export function openStageAt(run: Run, { operation, round }: StageAddress): OpenStage | undefined {
  const stage = stageOf(run, operation);
  return stage && isOpen(stage) && (round ?? stage.dispatch.round) === stage.dispatch.round ? stage : undefined;
}

/** Gives an open stage its outcome. Any other stage has had its one outcome, or has not fired: nothing changes. */
export function settle(run: Run, address: StageAddress, outcome: Outcome, actor: Actor): Run {
  const stage = openStageAt(run, address);
  if (!stage) return run;
  const settled = withStage(run, endStage(stage, outcome, actor));
  // The last outcome of a run with nothing to route ends it at once, which saves a message, a read and a write.
  return needsRouting(settled) || settled.stages.some(isOpen) ? settled : conclude(markRouted(settled), actor);
}

export function withStage(run: Run, changed: Stage): Run {
  const stages = run.stages.map((stage) => (stage.operation === changed.operation ? changed : stage));
  return { ...run, stages, revision: run.revision + 1 };
}

/** Whether only the engine can take the run further: there are effects to carry out, or needs to test. */
function needsRouting({ stages }: Run): boolean {
  return stages.some(owesEffects) || (stages.some(awaitsRouting) && stages.some(isWaiting));
}

/** Whether the engine has something to do now. */
export function needsEngine(run: Run): boolean {
  return needsRouting(run) || (run.state === 'running' && !run.stages.some(isOpen));
}

export function isWaiting(stage: Stage): boolean {
  return stage.state === 'waiting';
}

/** Records that the run's current revision has acted on every outcome. */
export function markRouted(run: Run): Run {
  const stages = run.stages.map((stage) =>
    awaitsRouting(stage) ? { ...stage, held: undefined, routed: run.revision } : stage,
  );
  return { ...run, stages };
}

/** Ends a run in which nothing is outstanding. */
export function conclude(run: Run, { now, nonce }: Actor): Run {
  const stages = run.stages.map((stage): Stage => (stage.state === 'waiting' ? skip(stage, stage.reason) : stage));
  return { ...run, stages, state: finalState(stages), endedAt: now, endedBy: nonce };
}

export function skip({ operation }: Stage, reason: string | undefined): Stage {
  return { operation, state: 'skipped', reason };
}

function finalState(stages: readonly Stage[]): RunState {
  if (!stages.some(hasEnded)) return 'noResult';
  return uncoveredFailures(stages).length > 0 ? 'failed' : 'completed';
}

/** The failures that no stage took up. They make a run fail. */
export function uncoveredFailures(stages: readonly Stage[]): EndedStage[] {
  const fired = stages.filter(hasEnded);
  const takenUp = new Set(fired.flatMap(({ dispatch }) => dispatch.covers ?? []));
  return fired.filter((stage) => hasFailed(stage) && !takenUp.has(stage.operation));
}

/** Ends a running run. Accepted results stay, and their blocks are still stored. */
export function cancel(run: Run, actor: Actor): Run {
  if (run.state !== 'running') return run;
  const revision = run.revision + 1;
  const reason = 'the run was cancelled';
  const stages = run.stages.map((stage): Stage => {
    if (stage.state === 'waiting') return skip(stage, stage.reason ? `${reason}; until then: ${stage.reason}` : reason);
    const ended = isOpen(stage) ? endStage(stage, { state: 'cancelled', reason }, actor) : stage;
    return awaitsRouting(ended) && !owesEffects(ended) ? { ...(ended as EndedStage), routed: revision } : ended;
  });
  return { ...run, stages, revision, state: 'cancelled', endedAt: actor.now, endedBy: actor.nonce };
}

/** Reopens a failed or timed-out stage, and its run. Changes nothing when there is no such stage. */
export function retry(run: Run, operation: string, { now, nonce }: Actor): Run {
  const failed = run.stages.find((stage) => stage.operation === operation && hasFailed(stage));
  if (!failed || !hasEnded(failed) || run.state === 'cancelled' || hasExpired(run, now)) return run;
  const revision = run.revision + 1;
  const { sent: _sent, again: _again, ...last } = failed.dispatch;
  const reopened: OpenStage = {
    operation,
    state: 'dispatched',
    reason: clipStored(`retried after: ${failed.reason}`, LIMITS.reasonBytes),
    dispatch: { ...last, round: last.round + 1, at: now, revision, by: nonce },
  };
  const stages = run.stages.map((stage): Stage => {
    if (stage === failed) return reopened;
    return stage.state === 'skipped' ? { operation: stage.operation, state: 'waiting' } : stage;
  });
  return { ...run, stages, revision, state: 'running', endedAt: undefined, endedBy: undefined };
}

/** Sends an open stage somewhere else, in a new round so that what the last one still brings is stale. */
export function redispatch(run: Run, address: StageAddress, target: Target, { now, nonce }: Actor): Run {
  const stage = openStageAt(run, address);
  if (!stage) return run;
  const { round, timeoutMs, revision, covers } = stage.dispatch;
  const dispatch = { ...target, round: round + 1, at: now, timeoutMs, revision, by: nonce, covers };
  return withStage(run, { operation: stage.operation, state: 'dispatched', reason: stage.reason, dispatch });
}

/** Changes an open stage's dispatch, without a new round. */
export function amendDispatch(run: Run, address: StageAddress, change: Partial<Dispatch>): Run {
  const stage = openStageAt(run, address);
  return stage ? withStage(run, { ...stage, dispatch: { ...stage.dispatch, ...change } }) : run;
}

/** Records that an open stage is in a backlog, or has left it. Either way its message has arrived, and needs no repair. */
export function setHold(run: Run, address: StageAddress, held: Hold | undefined): Run {
  const stage = openStageAt(run, address);
  return stage ? withStage(run, { ...stage, held, dispatch: { ...stage.dispatch, sent: true } }) : run;
}

/** Changes an open stage's lease. Only a lease that ends sooner than before makes the run due, and so contends. */
export function setLease(run: Run, address: StageAddress, change: Omit<Lease, 'round'>): Run {
  const stage = openStageAt(run, address);
  if (!stage) return run;
  const before = leaseOf(run, stage);
  const lease = { ...before, ...change, round: stage.dispatch.round };
  const leases = run.stages.map((other, index) => (other === stage ? lease : run.leases[index]));
  const isSooner = (lease.until ?? Number.POSITIVE_INFINITY) < (before?.until ?? Number.POSITIVE_INFINITY);
  return { ...run, leases, revision: run.revision + Number(isSooner) };
}

/**
 * When the engine must next look at the run, even if no message arrives: to route an outcome, to publish an event,
 * to make sure of a dispatch, to end a lease, to time a stage out, or to delete an expired run's objects.
 */
export function nextDue(run: Run, repairAfterMs: number): number | undefined {
  const times = run.stages.flatMap((stage) => {
    if (awaitsRouting(stage)) return [stage.endedAt];
    if (!isOpen(stage)) return [];
    const { dispatch } = stage;
    const repair = dispatch.sent ? [] : sendingOf(dispatch).at + repairAfterMs;
    return [deadlineOf(dispatch)].concat(repair, leaseOf(run, stage)?.until ?? []);
  });
  times.push(...(run.events ?? []).map(({ at }) => at));
  if (times.length > 0) return Math.min(...times);
  const documents = [run.inputs, run.givenResults, run.plan, ...run.attempts, ...resultsOf(run).values()];
  return documents.some((document) => typeof document === 'object') ? expiryOf(run) : undefined;
}
