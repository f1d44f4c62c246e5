import { LIMITS } from '../contract/limits.ts';
import { clipStored } from '../contract/text.ts';
import {
  type Actor,
  asOpen,
  awaitsRouting,
  type Dispatch,
  deadlineOf,
  type EndedStage,
  expiryOf,
  type GatedStage,
  type Hold,
  hasEnded,
  hasExpired,
  hasFailed,
  isGated,
  isOpen,
  isUnderWay,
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
  silencesOf,
  stageOf,
  type Target,
} from './run.ts';
import { lackedDestination, silenceDue } from './setbacks.ts';

// The transitions that need neither the run's plan nor its documents. routing.ts has the others.

/** A stage in line first looks for itself after this many times the wait for a repair. */
const LINE_CHECK_REPAIRS = 5;

export function endStage(stage: OpenStage, outcome: Outcome, { now, nonce }: Actor): EndedStage {
  const ended = { ...stage, ...outcome, endedAt: now, by: nonce };
  return outcome.state === 'resolved' ? ended : { ...ended, reason: clipStored(outcome.reason, LIMITS.reasonBytes) };
}

/** One dispatch of a stage; without `round`, whichever is open. */
export interface StageAddress {
  readonly operation: string;
  readonly round?: number;
  /** With it, the address is one worker's, and ends when the stage is given to another. */
  readonly silences?: number;
}

export function openStageAt(run: Run, { operation, round, silences }: StageAddress): OpenStage | undefined {
  const stage = stageOf(run, operation);
  if (!stage || !isOpen(stage) || (round ?? stage.dispatch.round) !== stage.dispatch.round) return undefined;
  return silences === undefined || silences === silencesOf(stage.dispatch) ? stage : undefined;
}

/** Gives an open stage its outcome. Any other stage has had its one outcome, or has not fired: nothing changes. */
export function settle(run: Run, address: StageAddress, outcome: Outcome, actor: Actor): Run {
  const stage = openStageAt(run, address);
  if (!stage) return run;
  const settled = withStage(run, endStage(stage, outcome, actor));
  // The last outcome of a run with nothing to route ends it at once, which saves a message, a read and a write.
  return needsRouting(settled) || settled.stages.some(isUnderWay) ? settled : conclude(markRouted(settled), actor);
}

export function withStage(run: Run, changed: Stage): Run {
  const stages = run.stages.map((stage) => (stage.operation === changed.operation ? changed : stage));
  return { ...run, stages, revision: run.revision + 1 };
}

/** Whether only the engine can take the run further: there are effects to carry out, or needs to test. */
function needsRouting({ stages }: Run): boolean {
  return (
    stages.some(owesEffects) ||
    stages.some((stage) => 'retriedAt' in stage) ||
    (stages.some(awaitsRouting) && stages.some(isWaiting))
  );
}

/** Whether the engine has something to do now. */
export function needsEngine(run: Run): boolean {
  const isAtNewGate = run.stages.some((stage) => isGated(stage) && stage.gate.checkedAt === undefined);
  return needsRouting(run) || isAtNewGate || (run.state === 'running' && !run.stages.some(isUnderWay));
}

/** Whether it waits for its needs. */
export function isWaiting(stage: Stage): boolean {
  return stage.state === 'waiting' && !isGated(stage);
}

/** Records that the run's current revision has acted on every outcome. */
export function markRouted(run: Run): Run {
  const stages = run.stages.map((stage): Stage => {
    if (awaitsRouting(stage)) return { ...stage, held: undefined, routed: run.revision };
    if (!('retriedAt' in stage)) return stage;
    const { retriedAt: _asked, ...waiting } = stage as Stage & { retriedAt?: number };
    return waiting;
  });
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
  const stages = run.stages.map((seen): Stage => {
    const stage = isGated(seen) ? asOpen(seen) : seen;
    if (stage.state === 'waiting') return skip(stage, stage.reason ? `${reason}; until then: ${stage.reason}` : reason);
    const ended = isOpen(stage) ? endStage(stage, { state: 'cancelled', reason }, actor) : stage;
    return awaitsRouting(ended) && !owesEffects(ended) ? { ...(ended as EndedStage), routed: revision } : ended;
  });
  return { ...run, stages, revision, state: 'cancelled', endedAt: actor.now, endedBy: actor.nonce };
}

/** Reopens a stage that failed, timed out or had no destination, and its run. Changes nothing when there is no such stage. */
export function retry(run: Run, operation: string, { now, nonce }: Actor): Run {
  const failed = stageOf(run, operation);
  if (!failed || run.state === 'cancelled' || hasExpired(run, now)) return run;
  if (lackedDestination(failed)) return reopen(run, { operation, state: 'waiting', retriedAt: now });
  if (!hasEnded(failed) || !hasFailed(failed)) return run;
  const revision = run.revision + 1;
  const { sent: _sent, again: _again, silentSince: _silentSince, ...last } = failed.dispatch;
  const reopened: OpenStage = {
    operation,
    state: 'dispatched',
    reason: clipStored(`retried after: ${failed.reason}`, LIMITS.reasonBytes),
    dispatch: { ...last, round: last.round + 1, at: now, revision, by: nonce },
  };
  return reopen(run, failed.turn ? backInLine(reopened) : reopened);
}

function reopen(run: Run, retried: Stage): Run {
  const stages = run.stages.map((stage): Stage => {
    if (stage.operation === retried.operation) return retried;
    // One that had no destination has fired already. Nobody has asked for it to be sent now, long after.
    return stage.state === 'skipped' && !lackedDestination(stage)
      ? { operation: stage.operation, state: 'waiting' }
      : stage;
  });
  return { ...run, stages, revision: run.revision + 1, state: 'running', endedAt: undefined, endedBy: undefined };
}

function backInLine({ dispatch, ...stage }: OpenStage): GatedStage {
  return { ...stage, state: 'waiting', gate: { dispatch }, turn: { since: dispatch.at } };
}

/** Sends an open stage somewhere else, in a new round so that what the last one still brings is stale. */
export function redispatch(run: Run, address: StageAddress, target: Target, { now, nonce }: Actor): Run {
  const stage = openStageAt(run, address);
  if (!stage) return run;
  const { round, timeoutMs, revision, covers } = stage.dispatch;
  const dispatch = { ...target, round: round + 1, at: now, timeoutMs, revision, by: nonce, covers };
  return withStage(run, { ...stage, held: undefined, dispatch });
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

/** The stage ahead of it wakes a stage in line. In case that one vanishes, it also looks itself, ever more seldom. */
export function gateDue({ gate: { dispatch, checkedAt } }: GatedStage, repairAfterMs: number): number {
  // The engine is told of a new gate, so the sweeper only makes up for a loss, as it does for a dispatch.
  if (checkedAt === undefined) return Math.min(deadlineOf(dispatch), dispatch.at + repairAfterMs);
  return Math.min(
    deadlineOf(dispatch),
    checkedAt + Math.max(LINE_CHECK_REPAIRS * repairAfterMs, checkedAt - dispatch.at),
  );
}

/**
 * When the engine must next look at the run, even if no message arrives: to route an outcome, to publish an event,
 * to make sure of a dispatch, to pass a gate, to end a lease, to notice silence, to time a stage out, or to delete an expired run's objects.
 */
export function nextDue(run: Run, repairAfterMs: number): number | undefined {
  const times = run.stages.flatMap((stage) => {
    if (awaitsRouting(stage)) return [stage.endedAt];
    if (isGated(stage)) return [gateDue(stage, repairAfterMs)];
    if (!isOpen(stage)) return 'retriedAt' in stage ? (stage.retriedAt ?? []) : [];
    const { dispatch } = stage;
    const repair = dispatch.sent ? [] : sendingOf(dispatch).at + repairAfterMs;
    return [deadlineOf(dispatch)].concat(repair, leaseOf(run, stage)?.until ?? [], silenceDue(stage) ?? []);
  });
  times.push(...(run.events ?? []).map(({ at }) => at));
  if (times.length > 0) return Math.min(...times);
  const documents = [run.inputs, run.givenResults, run.plan, ...run.attempts, ...resultsOf(run).values()];
  return documents.some((document) => typeof document === 'object') ? expiryOf(run) : undefined;
}
