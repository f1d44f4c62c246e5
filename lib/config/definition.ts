import { DAY } from '../contract/duration.ts';
import { LIMITS } from '../contract/limits.ts';
import { quote } from '../contract/text.ts';
import type { Path, Report } from '../input/findings.ts';
import { operationName } from '../input/scalars.ts';
import type {
  Comparison,
  Condition,
  Leaf,
  Need,
  ScheduleDay,
  StageDefinition,
  Trigger,
} from '../workflow/definition.ts';
import type { Param } from './config.ts';
import type { Definition } from './definition-schema.ts';
import { scheduleOf } from './hours.ts';
import { lintCondition, lintNeedOperation } from './lint.ts';
import { compileParams } from './params.ts';

// Compiles and lints the triggers and stages of one workflow, whoever wrote it.

export type WrittenStage = Definition['stages'][number] & { readonly path: Path };
type WrittenTrigger = Definition['triggers'][number];

/** What differs between the file's workflows and a tenant's. */
export interface Author {
  readonly report: Report;
  paramsOf(stage: WrittenStage): readonly Param[];
  /** Gets each leaf, with the place of its path, and gives the leaf to keep. */
  admit?<T extends Leaf>(leaf: T, at: Path): T;
}

const CLASSIFIED = 'inputs.classify.details.*.classified';

/** `event` marks a hand-off, and `workflows` is the engine's own service. */
const RESERVED_OPERATIONS = ['event', 'workflows'];

export function checkOperationName(operation: string, path: Path, report: Report): void {
  const problem = operationName.safeParse(operation).error?.issues[0]?.message;
  if (problem) report.error(path, problem);
  if (RESERVED_OPERATIONS.includes(operation)) report.error(path, `cannot be ${quote(operation)}, which is reserved`);
}

/** `placeOf` says where each member of the list is written. */
function compileConditions(
  conditions: readonly Condition[],
  placeOf: (index: number) => Path,
  { report, admit = (leaf) => leaf }: Author,
  operations?: readonly string[],
): Condition[] {
  let nodes = 0;
  function compile(condition: Condition, at: Path, depth: number): Condition {
    const before = nodes;
    nodes += 1 + ('match' in condition ? condition.match.conditions.length : 0);
    if (before <= LIMITS.conditionNodes && nodes > LIMITS.conditionNodes) {
      report.error(at, `is past the limit of ${LIMITS.conditionNodes} conditions in one list, groups included`);
    }
    if (!('conditions' in condition)) {
      lintCondition(condition, at, report, operations);
      return admit(condition, [...at, 'path']);
    }
    if (depth === LIMITS.conditionDepth + 1)
      report.error(at, `is nested deeper than the limit of ${LIMITS.conditionDepth} groups`);
    const members = condition.conditions.map((each, index) => compile(each, [...at, 'conditions', index], depth + 1));
    return { op: condition.op, conditions: members };
  }
  return conditions.map((condition, index) => compile(condition, placeOf(index), 1));
}

export function compileTriggers(triggers: Definition['triggers'], path: Path, author: Author): Trigger[] {
  if (triggers.length === 0) return [{ type: 'automatic' }];
  const unlessEmpty = (ids: string[]): string[] | undefined => (ids.length > 0 ? ids : undefined);
  return triggers.map((trigger, index) => {
    const { type, devices, siteIds, groupIds, classifications, conditions, conditionMode, sample } = trigger;
    const at = [...path, index];
    const seen: Comparison = { path: CLASSIFIED, op: 'in', value: classifications };
    return {
      type,
      devices: devices.map(({ key }) => ({ key })),
      siteIds: unlessEmpty(siteIds),
      groupIds: unlessEmpty(groupIds),
      seen: unlessEmpty(classifications) && (author.admit?.(seen, [...at, 'classifications']) ?? seen),
      conditions: compileConditions(conditions, (position) => [...at, 'conditions', position], author),
      conditionMode: conditionMode === 'any' ? conditionMode : undefined,
      sample,
      weeklySchedule: compileSchedule(trigger, at, author.report),
    };
  });
}

function compileSchedule(
  { hours, days, timezone, weeklySchedule }: WrittenTrigger,
  at: Path,
  report: Report,
): ScheduleDay[] {
  if (hours || days.length > 0) {
    if (weeklySchedule.length > 0)
      report.error([...at, hours ? 'hours' : 'days'], 'cannot stand beside weeklySchedule; keep one');
    return scheduleOf(hours, days, timezone || 'UTC');
  }
  return weeklySchedule.map(({ day, enabled, timezone: own, segments }, position) => {
    const dayPath = [...at, 'weeklySchedule', position];
    // Hub reads a missing `enabled` as false, and a workflow must not start firing because it moved here.
    if (enabled === undefined) report.warn(dayPath, 'never matches without enabled: true');
    if (segments.some(({ start, end }) => end <= start)) {
      report.warn([...dayPath, 'segments'], 'has a segment that ends before it starts; split it at midnight');
    }
    return { day, enabled: enabled ?? false, timezone: own || timezone || 'UTC', segments };
  });
}

export function compileStages(stages: readonly WrittenStage[], author: Author): StageDefinition[] {
  const { report } = author;
  const operations = stages.map(({ operation }) => operation);
  return stages.map((stage, index) => {
    const { path, operation, dispatch, needs, needsMode, timeout = DAY, cooldown, sequential, fields } = stage;
    checkOperationName(operation, [...path, 'operation'], report);
    if (operations.indexOf(operation) < index) {
      report.error([...path, 'operation'], `repeats ${quote(operation)}; a workflow runs each operation once`);
    }
    if (dispatch === 'always' && needs.length > 0) {
      report.warn([...path, 'needs'], 'is ignored, because the stage always fires; add dispatch: conditional');
    }
    if (dispatch === 'conditional' && needs.length === 0) {
      report.warn([...path, 'dispatch'], 'is conditional without needs, so the stage never fires');
    }
    const kept = (dispatch === 'always' ? [] : needs).map((written, position): Need => {
      const at = [...path, 'needs', position];
      const { condition, conditions = [], conditionMode, outcome } = written;
      const need = { operation: written.operation || undefined, outcome };
      lintNeedOperation(need, operation, operations, [...at, 'operation'], report);
      const members = condition
        ? compileConditions([condition], () => [...at, 'condition'], author, operations)
        : compileConditions(conditions, (member) => [...at, 'conditions', member], author, operations);
      return { ...need, condition: members.length > 1 ? { op: conditionMode, conditions: members } : members[0] };
    });
    return {
      operation,
      dispatch,
      needs: kept,
      needsMode,
      timeoutMs: timeout,
      cooldownMs: cooldown,
      sequential: sequential || undefined,
      params: compileParams(stage.params, author.paramsOf(stage), [...path, 'params'], report),
      fields: fields && Object.entries(fields).map(([name, field]) => ({ name, ...field })),
    };
  });
}
