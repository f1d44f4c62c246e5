import { formatDuration } from '../contract/duration.ts';
import { quote } from '../contract/text.ts';
import type { StageDefinition } from './definition.ts';
import {
  type Actor,
  asOpen,
  type Dispatch,
  deadlineOf,
  type GatedStage,
  isGated,
  isOpen,
  isUnderWay,
  type OpenStage,
  type Run,
  type RunHead,
  type Stage,
  stageOf,
  type Target,
} from './run.ts';
import { endStage, isWaiting, withStage } from './transitions.ts';

// `cooldown` and `sequential` depend on a camera's other runs, which routing cannot see. So routing stops such a stage
// at a gate, and the engine takes it on from there with these transitions.

/** A stage that has just fired, at its gate if it has one. A recording without a device has no camera to wait for. */
export function atGate(fired: OpenStage, { cooldownMs, sequential }: StageDefinition, { device }: RunHead): Stage {
  if ((cooldownMs === undefined && !sequential) || device.deviceKey === undefined) return fired;
  const { dispatch, ...rest } = fired;
  return { ...rest, state: 'waiting', gate: { dispatch, cooldownMs }, turn: sequential && { since: dispatch.at } };
}

/** The stage, if it is still at the gate at which it was seen. */
function stillGated(run: Run, seen: GatedStage): GatedStage | undefined {
  const stage = stageOf(run, seen.operation);
  return stage && isGated(stage) && stage.gate.dispatch.at === seen.gate.dispatch.at ? stage : undefined;
}

/** Dispatches a gated stage, whose timeout starts now. Without `target`, it goes where it would have at first. */
export function admit(
  run: Run,
  seen: GatedStage,
  { target, previous }: { target?: Target; previous?: string },
  { now, nonce }: Actor,
): Run {
  const stage = stillGated(run, seen);
  if (!stage) return run;
  const { gate, turn, operation, reason } = stage;
  const { round, timeoutMs, covers } = gate.dispatch;
  const dispatch: Dispatch = {
    ...(target ?? gate.dispatch),
    ...{ round, timeoutMs, covers, at: now, revision: run.revision + 1, by: nonce },
  };
  return withStage(run, { operation, state: 'dispatched', reason, dispatch, turn: turn && { ...turn, previous } });
}

export function skipForCooldown(run: Run, seen: GatedStage, fired: Pick<RunHead, 'runId' | 'recordingTimestamp'>): Run {
  if (!stillGated(run, seen)) return run;
  const seconds = run.recordingTimestamp - fired.recordingTimestamp;
  const when = seconds === 0 ? 'of the same second' : `${Math.abs(seconds)}s ${seconds > 0 ? 'earlier' : 'later'}`;
  const cooldown = formatDuration(seen.gate.cooldownMs ?? 0);
  const reason = `run ${fired.runId} fired it on a clip ${when}, within the cooldown of ${cooldown}`;
  const skipped = withStage(run, { operation: seen.operation, state: 'skipped', reason });
  // Another stage may wait for this skip. With nothing under way, the run is routed anyway.
  const waiting = skipped.stages.some(isUnderWay) && skipped.stages.find(isWaiting);
  return waiting ? withStage(skipped, { ...waiting, state: 'waiting', retriedAt: seen.gate.dispatch.at }) : skipped;
}

/** Records that the stage is past its cooldown and has its place in the line, where it waits on. */
export function keepWaiting(run: Run, seen: GatedStage, { now }: Actor): Run {
  const stage = stillGated(run, seen);
  return stage ? withStage(run, { ...stage, gate: { dispatch: stage.gate.dispatch, checkedAt: now } }) : run;
}

/** Makes a stage in line due now. */
export function lookAgain(run: Run, seen: GatedStage): Run {
  const stage = stillGated(run, seen);
  return stage ? withStage(run, { ...stage, gate: { ...stage.gate, checkedAt: undefined } }) : run;
}

/** Times out a stage that has its camera's turn or waits for it, if it is overdue. */
export function endOverdueTurn(run: Run, operation: string, actor: Actor): Run {
  const stage = stageOf(run, operation);
  const open = stage && isGated(stage) ? asOpen(stage) : stage;
  if (!open || !isOpen(open) || deadlineOf(open.dispatch) > actor.now) return run;
  const within = `within ${formatDuration(open.dispatch.timeoutMs)}`;
  const reason = open === stage ? `no result ${within}` : `its turn did not come ${within}: ${whyGated(run)}`;
  return withStage(run, endStage(open, { state: 'timedOut', reason }, actor));
}

export function whyGated({ device }: RunHead): string {
  return `another clip of device ${quote(device.deviceKey ?? '')} is at this stage, which takes one at a time`;
}
