import { DAY } from '../contract/duration.ts';
import { workflowIdOf } from '../contract/identities.ts';
import { LIMITS } from '../contract/limits.ts';
import { quote } from '../contract/text.ts';
import type { Path, Report } from '../input/findings.ts';
import { operationName } from '../input/scalars.ts';
import type { StageDefinition, Trigger, Workflow } from '../workflow/definition.ts';
import { lintCondition, lintNeedOperation } from './lint.ts';
import type { ConfigFile } from './schema.ts';

type Definition = ConfigFile['workflows']['definitions'][string];
type WrittenStage = Definition['stages'][number] & { readonly path: Path };

/** `event` marks a hand-off, and `workflows` is the engine's own service. */
const RESERVED_OPERATIONS = ['event', 'workflows'];

export function checkOperationName(operation: string, path: Path, report: Report): void {
  const problem = operationName.safeParse(operation).error?.issues[0]?.message;
  if (problem) report.error(path, problem);
  if (RESERVED_OPERATIONS.includes(operation)) report.error(path, `cannot be ${quote(operation)}, which is reserved`);
}

export function compileWorkflows({ workflows }: ConfigFile, report: Report): Workflow[] {
  const written = Object.entries(workflows.definitions).map(([key, definition]) => {
    const path = ['workflows', 'definitions', key];
    const stages = definition.stages.map((stage, index) => ({ ...stage, path: [...path, 'stages', index] }));
    return { ...definition, key, path, stages };
  });

  const short = Object.entries(workflows.stages)
    .filter(([, stage]) => stage.enabled)
    .map(([key, stage]) => ({ ...stage, operation: stage.operation ?? key, path: ['workflows', 'stages', key] }));
  if (short.length > 0) {
    const path = ['workflows', 'stages'];
    if (short.length > LIMITS.stages) report.error(path, `has more stages than the limit of ${LIMITS.stages}`);
    written.push({ key: 'default', path, enabled: true, triggers: [], stages: short });
  }

  if (written.length === 0)
    report.warn([], 'there is no workflow, so no hand-off opens a run; add workflows.definitions');
  else if (!workflows.enabled) report.warn(['workflows', 'enabled'], 'is false, so no hand-off opens a run');

  const owners = new Map<string, string>();
  return written.map(({ key, path, id: givenId, name, enabled, triggers, stages }) => {
    const id = givenId || workflowIdOf(key);
    const owner = owners.get(id);
    if (owner !== undefined) report.error(path, `has the same id as the workflow ${quote(owner)}; give it its own`);
    owners.set(id, key);
    return {
      id,
      key,
      name: name || key,
      enabled: enabled && workflows.enabled,
      triggers: compileTriggers(triggers, [...path, 'triggers'], report),
      stages: compileStages(
        stages.filter((stage) => stage.enabled),
        report,
      ),
    };
  });
}

function compileTriggers(triggers: Definition['triggers'], path: Path, report: Report): Trigger[] {
  if (triggers.length === 0) return [{ type: 'automatic' }];
  return triggers.map(({ type, devices, conditions, weeklySchedule }, index) => {
    for (const [position, condition] of conditions.entries()) {
      lintCondition(condition, [...path, index, 'conditions', position], report);
    }
    return {
      type,
      devices: devices.map(({ key }) => ({ key })),
      conditions,
      weeklySchedule: weeklySchedule.map(({ day, enabled, timezone, segments }, position) => {
        const dayPath = [...path, index, 'weeklySchedule', position];
        // Hub reads a missing `enabled` as false, and a workflow must not start firing because it moved here.
        if (enabled === undefined) report.warn(dayPath, 'never matches without enabled: true');
        if (segments.some(({ start, end }) => end <= start)) {
          report.warn([...dayPath, 'segments'], 'has a segment that ends before it starts; split it at midnight');
        }
        return { day, enabled: enabled ?? false, timezone: timezone || 'UTC', segments };
      }),
    };
  });
}

function compileStages(stages: readonly WrittenStage[], report: Report): StageDefinition[] {
  const operations = stages.map(({ operation }) => operation);
  return stages.map(({ path, operation, dispatch, needs, needsMode, timeout = DAY }, index) => {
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
    const kept =
      dispatch === 'always' ? [] : needs.map((need) => ({ ...need, operation: need.operation || undefined }));
    for (const [position, need] of kept.entries()) {
      const needPath = [...path, 'needs', position];
      lintNeedOperation(need, operation, operations, [...needPath, 'operation'], report);
      if (need.condition) lintCondition(need.condition, [...needPath, 'condition'], report, operations);
    }
    return { operation, dispatch, needs: kept, needsMode, timeoutMs: timeout };
  });
}
