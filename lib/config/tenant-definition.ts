import { formatDuration } from '../contract/duration.ts';
import { type Tenant, tenantWorkflowId } from '../contract/identities.ts';
import { isObject, type Json } from '../contract/json.ts';
import { LIMITS } from '../contract/limits.ts';
import { isExactNumber, toDouble } from '../contract/numbers.ts';
import { quote } from '../contract/text.ts';
import { formatPath } from '../contract/validation.ts';
import { type Path, type Report, suggest } from '../input/findings.ts';
import { OPERATION_FORM, OPERATION_NAME } from '../input/scalars.ts';
import { Numeral } from '../input/tree.ts';
import type { Workflow } from '../workflow/definition.ts';
import { isWithin, reaches } from '../workflow/paths.ts';
import { isOwnStage, serviceOf } from './bindings.ts';
import { type Catalog, catalogFor, ownerOf } from './catalog.ts';
import type { RuntimeConfig } from './config.ts';
import { type Author, compileStages, compileTriggers, type WrittenStage } from './definition.ts';
import { definitionSchema } from './definition-schema.ts';
import { parseReporting } from './issues.ts';
import { impliedBy } from './params.ts';
import { workOf } from './work.ts';

// A tenant's definition passes the file's schema and lint, and must then stay within what the operator has opened.

export interface Problem {
  readonly path: string;
  readonly message: string;
}

export interface Checked {
  /** Missing if there are problems. */
  readonly workflow?: Workflow;
  /** What its conditions count towards its tenant's limit. */
  readonly work?: number;
  readonly problems: Problem[];
  readonly warnings: Problem[];
}

export interface Draft {
  readonly tenant: Tenant;
  readonly key: string;
  readonly definition: Json;
  /** It was accepted under an earlier configuration, so what can be brought in line is no problem. */
  readonly isStored?: boolean;
}

const MAX_PROBLEMS = 100;
const ALWAYS_OPEN = ['device', 'key'];

export function checkDefinition(config: RuntimeConfig, draft: Draft): Checked {
  const problems: Problem[] = [];
  const warnings: Problem[] = [];
  const into = (list: Problem[]) => (path: Path, message: string) => {
    if (list.length < MAX_PROBLEMS) list.push({ path: formatPath(path), message });
  };
  const compiled = compile(config, draft, { error: into(problems), warn: into(warnings) });
  return { ...(problems.length === 0 && compiled), problems, warnings };
}

/** JSON as the file's reader would give it: numbers keep their spelling, and a `null` counts as absent. */
function asWritten(value: Json, isOperand = false): unknown {
  if (isExactNumber(value)) return new Numeral(value.rawJSON, toDouble(value));
  if (Array.isArray(value)) return value.map((entry) => asWritten(entry, isOperand));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, entry]) => {
      const keepsNull = isOperand || (key === 'value' && 'op' in value);
      return entry === null && !keepsNull ? [] : [[key, asWritten(entry, keepsNull)]];
    }),
  );
}

function compile(config: RuntimeConfig, draft: Draft, report: Report): Pick<Checked, 'workflow' | 'work'> | undefined {
  const { tenant, key, isStored } = draft;
  const written = parseReporting(definitionSchema, asWritten(draft.definition), report);
  if (!written) return undefined;
  const [id, name] = [tenantWorkflowId(tenant, key), written.name || key];
  if ((written.id || id) !== id) report.error(['id'], 'cannot be chosen; remove it');
  if (!isStored) checkNames(config, key, name, report);
  if (written.stages.length > LIMITS.tenantStages) {
    report.error(['stages'], `has more entries than the limit of ${LIMITS.tenantStages}`);
    return undefined;
  }

  const catalog = catalogFor(config, tenant);
  const placed = written.stages
    .map((stage, index) => ({ ...stage, path: ['stages', index] }))
    .filter(({ enabled }) => enabled);
  const operations = placed.map(({ operation }) => operation);
  const own = operations.filter((operation) => isOwnStage(config, operation));
  const open = [...ALWAYS_OPEN, ...catalog.paths, ...own.map((operation) => `results.${operation}`)];
  const checkPath = (path: string, at: Path, roots = open): void => {
    if (!isWithin(path, roots))
      report.error(at, `reads ${quote(path)}, which is not open to you; start at ${roots.join(', ')}`);
  };
  const author: Author = {
    report,
    paramsOf: ({ operation, params }) => {
      const isOpen = catalog.operations.some((each) => each.operation === operation) || own.includes(operation);
      const declared = isOpen ? serviceOf(config, operation)?.params : undefined;
      return declared ?? (isOpen && !own.includes(operation) ? [] : impliedBy(params));
    },
    admit(leaf, at) {
      checkPath(leaf.path, at);
      return { ...leaf, most: LIMITS.tenantValues };
    },
  };

  const stages = placed.map((stage) => {
    const isOwn = own.includes(stage.operation);
    checkOperation(stage, isOwn, catalog, report);
    checkFields(stage, isOwn, catalog, report);
    for (const [field, { path }] of Object.entries(stage.fields ?? {})) {
      checkPath(path, [...stage.path, 'fields', field, 'path'], [...open, 'params']);
    }
    // A need's operation also holds when the hand-off brings it, which tells of what may be closed.
    for (const [index, { operation }] of stage.needs.entries()) {
      const isVisible = (root: string): boolean => open.some((path) => reaches(path, root, operation));
      if (!operation || operations.includes(operation) || isVisible('inputs') || isVisible('results')) continue;
      report.error(
        [...stage.path, 'needs', index, 'operation'],
        `names ${quote(operation)}, which is no stage of this workflow and no open path`,
      );
    }
    return { ...stage, timeout: timeoutOf(config, stage, isStored ? undefined : report) };
  });
  const triggers = compileTriggers(written.triggers, ['triggers'], author);
  const work = isStored ? undefined : workOf(triggers, written.stages);
  if (work && work > LIMITS.tenantWork) {
    report.error(
      [],
      `takes ${work} units of work, over the limit of ${LIMITS.tenantWork}; use fewer or simpler conditions`,
    );
  }
  const workflow = {
    id,
    key,
    name,
    owner: ownerOf(tenant),
    enabled: written.enabled,
    triggers,
    stages: compileStages(stages, author),
  };
  return { workflow, work };
}

function checkNames({ workflows }: RuntimeConfig, key: string, name: string, report: Report): void {
  const isTaken = (text: string): boolean => workflows.some((each) => [each.id, each.key, each.name].includes(text));
  const taken = "is that of one of the operator's workflows; choose another";
  if (!OPERATION_NAME.test(key)) report.error(['key'], OPERATION_FORM);
  else if (isTaken(key)) report.error(['key'], taken);
  else if (isTaken(name)) report.error(['name'], taken);
}

function checkOperation(
  { operation, path }: WrittenStage,
  isOwn: boolean,
  { operations, ownStages }: Catalog,
  report: Report,
): void {
  const names = operations.map((each) => each.operation);
  if (isOwn ? ownStages : names.includes(operation)) return;
  const cures = [
    names.length > 0 && suggest(operation, names),
    ownStages && 'a stage of your own has a free name that starts with x-',
  ];
  report.error(
    [...path, 'operation'],
    [`names ${quote(operation)}, which is not open to you`, ...cures].filter(Boolean).join('; '),
  );
}

function checkFields(
  { fields = {}, path }: WrittenStage,
  isOwn: boolean,
  { ownStages }: Catalog,
  report: Report,
): void {
  const names = Object.keys(fields);
  if (!isOwn && names.length > 0)
    report.error([...path, 'fields'], 'is for a stage of your own, whose name starts with x-; remove it');
  if (names.length > LIMITS.tenantFields)
    report.error([...path, 'fields'], `has more entries than the limit of ${LIMITS.tenantFields}`);
  for (const name of names.filter((name) => isOwn && ownStages?.fields.includes(name))) {
    report.error([...path, 'fields', name], 'is a field that every such stage sends already; choose another name');
  }
}

/** Never longer than the operator's. */
function timeoutOf(
  { tenantWorkflows }: RuntimeConfig,
  { operation, timeout, path }: WrittenStage,
  report?: Report,
): number {
  const { maxTimeoutMs = 0 } =
    tenantWorkflows?.operations.find((each) => each.operation === operation) ?? tenantWorkflows ?? {};
  if (timeout !== undefined && timeout > maxTimeoutMs) {
    report?.error(
      [...path, 'timeout'],
      `is longer than the limit of ${formatDuration(maxTimeoutMs)} for this operation`,
    );
  }
  return Math.min(timeout ?? maxTimeoutMs, maxTimeoutMs);
}
