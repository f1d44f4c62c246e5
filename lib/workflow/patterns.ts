import { LRUCache } from 'lru-cache';
import type { RE2JS } from 're2js';
import { comparisonsOf, type Workflow } from './definition.ts';

// RE2 reads Hub's patterns as Go does, and never backtracks. It is a third of the engine's code, and most
// workflows have no pattern, so it is loaded for those that do.

let re2: typeof RE2JS | undefined;
const compiled = new LRUCache<string, RE2JS>({ maxSize: 500_000, sizeCalculation: (each) => 50 + each.programSize() });

type Conditional = Partial<Pick<Workflow, 'triggers'>> & Pick<Workflow, 'stages'>;

/** Call this before evaluating the conditions of these workflows, or of a run's plan. */
export async function preparePatterns(workflows: readonly Conditional[]): Promise<void> {
  if (!re2 && workflows.some(hasPattern)) re2 = (await import('re2js')).RE2JS;
}

function hasPattern({ triggers = [], stages }: Conditional): boolean {
  return [
    ...triggers.flatMap(({ conditions = [] }) => conditions),
    ...stages.flatMap(({ needs }) => needs.map(({ condition }) => condition)),
  ].some((condition) => comparisonsOf(condition).some(({ op }) => op === 'matches'));
}

export function compiledPattern(pattern: string): RE2JS {
  if (!re2) throw new Error('a pattern was evaluated before preparePatterns');
  const program = compiled.get(pattern) ?? re2.compile(pattern);
  compiled.set(pattern, program);
  return program;
}
