import type { Json } from '../contract/json.ts';

export const OPERATORS = ['exists', 'eq', 'ne', 'in', 'contains', 'matches', 'gt', 'gte', 'lt', 'lte'] as const;

export const MODES = ['all', 'any'] as const;
export type ConditionMode = (typeof MODES)[number];

export interface Comparison {
  readonly path: string;
  readonly op: (typeof OPERATORS)[number];
  readonly value?: Json;
  /** In a tenant's workflow: the most values that it is tried on. */
  readonly most?: number;
}

/** One and the same object of the list at `path` meets the inner conditions, whose paths start at that object. */
export interface AnyMatch {
  readonly path: string;
  readonly op: 'anyMatch';
  readonly match: { readonly conditionMode: ConditionMode; readonly conditions: readonly Comparison[] };
  readonly most?: number;
}

export interface Group {
  readonly op: ConditionMode;
  readonly conditions: readonly Condition[];
}

/** A condition that reads one path. */
export type Leaf = Comparison | AnyMatch;
export type Condition = Leaf | Group;

export function leavesOf(condition: Condition | undefined): Leaf[] {
  if (!condition) return [];
  return 'conditions' in condition ? condition.conditions.flatMap(leavesOf) : [condition];
}

export function comparisonsOf(condition: Condition | undefined): Comparison[] {
  return leavesOf(condition).flatMap((leaf) => (leaf.op === 'anyMatch' ? leaf.match.conditions : leaf));
}

export const OUTCOMES = ['failed', 'skipped'] as const;

export interface Need {
  readonly operation?: string;
  readonly outcome?: (typeof OUTCOMES)[number];
  /** A need that was written with `conditions` has them here, as a group. */
  readonly condition?: Condition;
}

export type ParamValue = string | number | boolean;
export type Params = Readonly<Record<string, ParamValue>>;

export interface PathField {
  readonly name: string;
  readonly path: string;
  readonly required: boolean;
}

export interface StageDefinition {
  readonly operation: string;
  readonly dispatch: 'always' | 'conditional';
  readonly needs: readonly Need[];
  readonly needsMode: 'any' | 'all';
  readonly timeoutMs: number;
  /** It fires once for a device within this much recording time. */
  readonly cooldownMs?: number;
  /** A device has it open for one clip at a time. */
  readonly sequential?: true;
  /** With their defaults. */
  readonly params?: Params;
  /** What a tenant's own stage sends besides its binding's fields. */
  readonly fields?: readonly PathField[];
}

export interface ScheduleDay {
  /** 0 is Sunday. */
  readonly day: number;
  readonly enabled: boolean;
  readonly timezone: string;
  /** Wall-clock seconds since midnight, `end` excluded. */
  readonly segments: readonly { readonly start: number; readonly end: number }[];
}

export interface Trigger {
  readonly type: 'automatic' | 'manual';
  readonly devices?: readonly { readonly key: string }[];
  readonly siteIds?: readonly string[];
  readonly groupIds?: readonly string[];
  /** The condition that its `classifications` stand for. */
  readonly seen?: Comparison;
  readonly conditions?: readonly Condition[];
  /** Of `conditions` alone: everything else must hold in either mode. */
  readonly conditionMode?: ConditionMode;
  readonly weeklySchedule?: readonly ScheduleDay[];
  /** The share of recordings that it takes, from 0 to 1. */
  readonly sample?: number;
}

export const OWNERS = ['organisation', 'project'] as const;
export type Owner = (typeof OWNERS)[number];

export interface Workflow {
  readonly id: string;
  readonly key: string;
  readonly name: string;
  /** Only a tenant's workflow has these: its version, and who stored it. */
  readonly version?: number;
  readonly owner?: Owner;
  readonly enabled: boolean;
  readonly triggers: readonly Trigger[];
  readonly stages: readonly StageDefinition[];
}

/** A decision, and the sentence that explains it to an author. */
export interface Verdict {
  readonly holds: boolean;
  readonly reason: string;
}
