import { leavesOf, type Need } from './definition.ts';
import { reaches } from './paths.ts';

/** Whether a need's condition may come to hold when the stage of `operation` ends. */
export function readsStage({ condition }: Need, operation: string): boolean {
  return leavesOf(condition).some(({ path }) => reaches(path, 'results', operation) || path === 'operation');
}

interface Dependent {
  readonly operation: string;
  readonly needs: readonly Need[];
}

/**
 * The waiting stages whose skip another waits for, and whose own needs nothing can change any more. Any other stage
 * is skipped only when its run ends.
 */
export function dueToBeSkipped(
  waiting: readonly Dependent[],
  dispatched: readonly string[],
  gated: readonly string[],
): Set<string> {
  const names = new Set(waiting.map(({ operation }) => operation));
  const skipsAwaitedBy = ({ needs }: Dependent): string[] =>
    needs.flatMap(({ outcome, operation = '' }) => (outcome === 'skipped' && names.has(operation) ? operation : []));
  const awaited = new Set(waiting.flatMap(skipsAwaitedBy));
  if (awaited.size === 0) return awaited;
  const live = new Set([...dispatched, ...gated]);
  for (const stage of waiting) if (skipsAwaitedBy(stage).length > 0) live.add(stage.operation);
  // A set's iterator also visits what is added meanwhile.
  for (const source of live) {
    for (const { operation, needs } of waiting) {
      // A stage that has fired is past being skipped.
      const follows = (need: Need): boolean =>
        readsStage(need, source) ||
        (need.operation === source && (need.outcome !== 'skipped' || !dispatched.includes(source)));
      if (needs.some(follows)) live.add(operation);
    }
  }
  return awaited.difference(live);
}
