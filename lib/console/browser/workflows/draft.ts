import type { Problem } from '../../../config/tenant-definition.ts';
import type { WorkflowView } from '../../../tenants/workflows/view.ts';

// A draft is the definition as it was written. A form changes only its own place in it, so the rest is kept.

export type Path = readonly (string | number)[];

export interface DraftCondition {
  path?: string;
  op: string;
  value?: unknown;
  match?: { conditionMode?: string; conditions: DraftCondition[] };
  conditions?: DraftCondition[];
}

export interface DraftNeed {
  operation?: string;
  outcome?: string;
  condition?: DraftCondition;
  conditions?: DraftCondition[];
}

export interface DraftStage {
  operation: string;
  enabled?: unknown;
  dispatch?: string;
  needs?: DraftNeed[];
  fields?: Record<string, { path: string }>;
}

export interface DraftTrigger {
  type?: string;
  devices?: { key: string }[];
  siteIds?: string[];
  groupIds?: string[];
  classifications?: string[];
  hours?: string;
  days?: string[];
  timezone?: string;
  weeklySchedule?: unknown[];
}

export interface Draft {
  name?: string;
  enabled?: unknown;
  triggers?: DraftTrigger[];
  stages?: DraftStage[];
}

export type Stored = WorkflowView & Draft;

export interface Listing {
  readonly definitions: readonly Stored[];
  readonly ofOrganisation?: readonly Stored[];
}

export function draftOf({ key, id, version, owner, updatedAt, problems, warnings, ...draft }: Stored): Draft {
  return draft;
}

export function valueAt(root: unknown, path: Path): unknown {
  const own = (parent: unknown, step: string | number): unknown =>
    Object.hasOwn(Object(parent), step) ? (parent as Record<string, unknown>)[step] : undefined;
  return path.reduce(own, root) ?? undefined;
}

/** A copy with `value` at `path`. Without a value, the key or the entry is removed. */
export function withValue<T>(root: T, [step, ...rest]: Path, value: unknown): T {
  if (step === undefined) return value as T;
  const child = withValue(valueAt(root, [step]), rest, value);
  if (typeof step === 'number') {
    return ((root ?? []) as unknown[]).toSpliced(step, 1, ...(child === undefined ? [] : [child])) as T;
  }
  const entries = Object.entries({ ...root, [step]: child });
  return Object.fromEntries(entries.filter(([, each]) => each !== undefined)) as T;
}

/** As the API names a place. */
export function pathText(path: Path): string {
  return path
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`))
    .join('')
    .slice(1);
}

export function isAtOrUnder({ path }: Problem, place: string): boolean {
  return path === place || path.startsWith(`${place}.`) || path.startsWith(`${place}[`);
}

/** A flag may have been written as text. */
export function isOn(flag: unknown, byDefault = true): boolean {
  return (flag ?? undefined) === undefined ? byDefault : !/^\s*(false|no|off|0)\s*$/i.test(String(flag));
}

/** Without `dispatch: conditional`, a stage's needs are ignored. */
export function needsOf({ dispatch, needs }: DraftStage): DraftNeed[] {
  return (dispatch === 'conditional' && needs) || [];
}

/** Gives a step another operation. What waited for it or read its answer follows. */
export function withOperation(draft: Draft, index: number, operation: string): Draft {
  const stages = draft.stages ?? [];
  const before = stages[index]?.operation;
  const follow = (value: unknown, key?: string): unknown => {
    if (key === 'value' || key === 'params' || key === 'match') return value;
    if (Array.isArray(value)) return value.map((entry) => follow(entry));
    if (value && typeof value === 'object') {
      return Object.fromEntries(Object.entries(value).map(([name, entry]) => [name, follow(entry, name)]));
    }
    if (key === 'operation' && value === before) return operation;
    const read = `results.${before}`;
    return key === 'path' && `${value}.`.startsWith(`${read}.`)
      ? `results.${operation}${String(value).slice(read.length)}`
      : value;
  };
  const isUnique = stages.filter((stage) => stage.operation === before).length === 1;
  return withValue(
    isUnique ? { ...draft, stages: follow(stages) as DraftStage[] } : draft,
    ['stages', index, 'operation'],
    operation,
  );
}

/** The key of a new workflow. A name without Latin letters gets one that is free. */
export function keyFor(name: string, taken: readonly string[]): string {
  const words = name
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return freeName(words?.join('-').slice(0, 56) ?? 'workflow', taken);
}

export function freeName(wanted: string, taken: readonly string[]): string {
  let name = wanted;
  for (let count = 2; taken.includes(name); count++) name = `${wanted}-${count}`;
  return name;
}
