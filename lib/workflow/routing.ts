import { formatDuration } from '../contract/duration.ts';
import type { JsonObject } from '../contract/json.ts';
import { clipStored } from '../contract/text.ts';
import { evaluateCondition } from './conditions.ts';
import { leavesOf, type Need, type StageDefinition, type Verdict } from './definition.ts';
import { dueToBeSkipped } from './dependencies.ts';
import { atGate } from './gates.ts';
import {
  type Actor,
  awaitsRouting,
  deadlineOf,
  hasFailed,
  isGated,
  isOpen,
  isUnderWay,
  type Run,
  type Stage,
  type Target,
} from './run.ts';
import { conclude, endStage, isWaiting, markRouted, skip } from './transitions.ts';
import { combine } from './verdicts.ts';

/** The definition that a run keeps, so that a later deployment cannot change its course. */
export interface Plan {
  readonly stages: readonly (StageDefinition & { readonly queue: string })[];
  /** The operations that a need names and the hand-off brought, in `inputs` or `results`. */
  readonly given: readonly string[];
}

/** What the waiting stages' needs are held against. */
export interface Knowledge {
  readonly plan: Plan;
  /** The run's facts, with the inputs and results that are at hand. */
  readonly facts: JsonObject;
  /** For each need, or part of its condition, that reads a document which is not among the facts. */
  readonly verdicts?: ReadonlyMap<object, Verdict>;
}

export interface Situation extends Actor, Knowledge {
  /** Where a stage goes when it fires, or why it has nowhere to go and is skipped. */
  targetOf(operation: string): Target | { readonly skip: string };
}

/** Every stage's reason sits in the run's item, and each write is billed on the whole item. */
export const REASON_BYTES = 400;

/**
 * The engine's core. Times out overdue stages, dispatches the stages whose needs hold, and ends the run when nothing
 * is outstanding. Its effects are the stages whose dispatch carries the situation's nonce.
 */
export function route(run: Run, situation: Situation): Run {
  const revision = run.revision + 1;
  if (run.state !== 'running') return markRouted({ ...run, revision });

  const current = run.stages.map((stage) => timeOut(stage, situation));
  // The path `operation` is the stage that has just ended. Each has its turn, as if they had come one by one.
  const news = current.filter(awaitsRouting).map(({ operation }) => operation);
  const views = (news.length > 0 ? news : ['event']).map((operation) => ({
    ...situation,
    facts: { ...situation.facts, operation },
  }));
  const advance = (stage: Stage, index: number, byOperation: Stages): Stage => {
    const definition = situation.plan.stages[index];
    if (!isWaiting(stage) || !definition) return stage;
    const seesNews = definition.needs.some(({ condition }) =>
      leavesOf(condition).some(({ path }) => path === 'operation'),
    );
    const verdicts = views
      .slice(0, seesNews ? undefined : 1)
      .map((view) => evaluateStage(definition, byOperation, view));
    const verdict = verdicts.find(({ holds }) => holds) ?? verdicts[0];
    const reason = clipStored(verdict?.reason ?? '', REASON_BYTES);
    if (!verdict?.holds) return stage.reason === reason ? stage : { ...stage, reason };
    const why = reason === ALWAYS_FIRES ? undefined : reason;
    const fired = fire(definition, { reason: why, revision, covers: takenUpBy(definition, byOperation) }, situation);
    return isOpen(fired) ? atGate(fired, definition, run) : fired;
  };

  // A skip can meet a need, so the stages are gone over again after each.
  const awaitsSkips = situation.plan.stages.some(({ needs }) => needs.some(({ outcome }) => outcome === 'skipped'));
  let stages = current;
  for (let again = true; again; ) {
    const before = stages;
    const byOperation = new Map(before.map((stage) => [stage.operation, stage]));
    stages = before.map((stage, index) => advance(stage, index, byOperation));
    if (awaitsSkips && skipsIn(stages) === skipsIn(before)) stages = skipHopeless(stages, situation.plan);
    again = awaitsSkips && skipsIn(stages) > skipsIn(before);
  }

  const next = markRouted({ ...run, stages, revision });
  return stages.some(isUnderWay) ? next : conclude(next, situation);
}

function skipsIn(stages: readonly Stage[]): number {
  return stages.filter(({ state }) => state === 'skipped').length;
}

function skipHopeless(stages: readonly Stage[], plan: Plan): Stage[] {
  const due = dueToBeSkipped(
    plan.stages.filter((_, index) => stages[index] && isWaiting(stages[index])),
    stages.filter(isOpen).map(({ operation }) => operation),
    stages.filter(isGated).map(({ operation }) => operation),
  );
  return stages.map((stage) => (due.has(stage.operation) ? skip(stage, stage.reason) : stage));
}

export function isOverdue(stage: Stage, now: number): boolean {
  return isOpen(stage) && deadlineOf(stage.dispatch) <= now;
}

function timeOut(stage: Stage, actor: Actor): Stage {
  // A stage that has its camera's turn is timed out at its gate, since its outcome owes an effect.
  if (!isOpen(stage) || stage.turn || !isOverdue(stage, actor.now)) return stage;
  const reason = `no result within ${formatDuration(stage.dispatch.timeoutMs)}`;
  return endStage(stage, { state: 'timedOut', reason }, actor);
}

/**
 * A stage that fires on a failure takes up every failure that it names, so that the run's state does not depend on
 * which came first. One that fired for another reason has taken up none.
 */
function takenUpBy({ needs }: StageDefinition, stages: Stages): string[] {
  const named = needs.flatMap(({ outcome, operation = '' }) =>
    outcome === 'failed' ? (stages.get(operation) ?? []) : [],
  );
  return named.some(hasFailed) ? named.map(({ operation }) => operation) : [];
}

function fire(
  { operation, timeoutMs }: StageDefinition,
  { reason, revision, covers }: { reason?: string; revision: number; covers: string[] },
  { targetOf, now, nonce }: Situation,
): Stage {
  const target = targetOf(operation);
  if ('skip' in target) return { operation, state: 'skipped', reason: target.skip };
  const dispatch = { ...target, round: 1, at: now, timeoutMs, revision, by: nonce };
  return { operation, state: 'dispatched', reason, dispatch: covers.length > 0 ? { ...dispatch, covers } : dispatch };
}

/** The commonest reason is not stored, since every write is billed on the whole item. */
export const ALWAYS_FIRES = 'it always fires';

type Stages = ReadonlyMap<string, Stage>;

export function evaluateStage(definition: StageDefinition, stages: Stages, knowledge: Knowledge): Verdict {
  if (definition.dispatch === 'always') return { holds: true, reason: ALWAYS_FIRES };
  const verdicts = definition.needs.map((need) => evaluateNeed(need, stages, knowledge));
  if (verdicts.length === 0) return { holds: false, reason: 'it is conditional and has no needs' };
  return combine(definition.needsMode, verdicts);
}

export function evaluateNeed(need: Need, stages: Stages, { plan, facts, verdicts }: Knowledge): Verdict {
  const gate = need.operation === undefined ? undefined : evaluateGate(need, need.operation, stages, plan);
  if (gate && !gate.holds) return gate;
  if (need.condition) return verdicts?.get(need) ?? evaluateCondition(need.condition, facts, verdicts);
  return gate ?? { holds: true, reason: 'the need is empty' };
}

function evaluateGate({ outcome }: Need, operation: string, stages: Stages, plan: Plan): Verdict {
  const stage = stages.get(operation);
  if (outcome === 'failed') {
    const holds = stage !== undefined && hasFailed(stage);
    return { holds, reason: `${operation} has ${holds ? '' : 'not '}failed` };
  }
  if (outcome === 'skipped') {
    const holds = stage?.state === 'skipped';
    return { holds, reason: `${operation} was ${holds ? '' : 'not '}skipped` };
  }
  if (stage?.state === 'resolved') return { holds: true, reason: `${operation} has a result` };
  if (plan.given.includes(operation)) return { holds: true, reason: `the hand-off brought ${operation}` };
  if (!stage) return { holds: false, reason: `${operation} is in neither inputs nor results` };
  return { holds: false, reason: `${operation} ${hasFailed(stage) ? 'failed, so it ' : ''}has no result` };
}
