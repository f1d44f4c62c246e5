import { RE2JS } from 're2js';
import { isObject, type Json } from '../contract/json.ts';
import { type Comparison, comparisonsOf, type Trigger } from '../workflow/definition.ts';
import type { Definition } from './definition-schema.ts';

/** Comparing two objects lists the keys of both. */
const OBJECT_WORK = 100;

/**
 * What a workflow's conditions may cost on one run, in comparisons with each value that they find. The needs of a stage
 * that ignores them count too, since the engine still parses their patterns.
 */
export function workOf(triggers: readonly Trigger[], stages: Definition['stages']): number {
  const needs = stages.flatMap(({ needs }) => needs);
  const conditions = [
    ...triggers.flatMap(({ conditions = [], seen }) => [...conditions, seen]),
    ...needs.flatMap(({ condition, conditions = [] }) => [condition, ...conditions]),
  ];
  const days = triggers.flatMap(({ weeklySchedule = [] }) => weeklySchedule);
  const comparing = conditions.flatMap(comparisonsOf).reduce((sum, each) => sum + comparisonWork(each), 0);
  return triggers.length + days.length + needs.length + comparing;
}

function comparisonWork({ op, value = null }: Comparison): number {
  return op === 'matches' ? RE2JS.compile(String(value)).programSize() : operandWork(value);
}

function operandWork(value: Json): number {
  const parts = Array.isArray(value) ? value : isObject(value) ? Object.values(value) : [];
  return Math.max(
    1,
    parts.reduce<number>((sum, part) => sum + operandWork(part), isObject(value) ? OBJECT_WORK : 0),
  );
}
