import { isObject, type Json, member } from '../contract/json.ts';

/**
 * Every value at a dotted path. `*` fans out over an array; any other step is an object's own key. It gives up when
 * `onFanOut` answers false.
 */
export function valuesAt(root: Json, path: string, onFanOut?: (entries: number) => boolean): Json[] {
  let values = [root];
  for (const step of path.split('.')) {
    const next: Json[] = [];
    for (const value of values) {
      if (step !== '*') {
        const found = member(value, step);
        if (found !== undefined) next.push(found);
      } else if (Array.isArray(value)) {
        if (onFanOut?.(value.length) === false) return [];
        for (const entry of value) next.push(entry);
      }
    }
    if (next.length === 0) return next;
    values = next;
  }
  return values;
}

/** Whether a path can reach into `root`, or into `root.<key>`. */
export function reaches(path: string, root: string, key?: string): boolean {
  const [first, second] = path.split('.');
  return first === root && (key === undefined || second === undefined || second === key);
}

/** Whether a path leads to one of `roots`, or into it. */
export function isWithin(path: string, roots: readonly string[]): boolean {
  return roots.some((root) => path === root || path.startsWith(`${root}.`));
}

/** All of `root` that the paths lead to, in its place, and nothing else. */
export function confine(root: Json, paths: readonly string[]): Json | undefined {
  if (paths.includes('')) return root;
  const below = (step: string): string[] =>
    paths.filter((path) => isWithin(path, [step])).map((path) => path.slice(step.length + 1));
  if (Array.isArray(root)) {
    const inner = below('*');
    return inner.length > 0 ? root.map((entry) => confine(entry, inner) ?? {}) : undefined;
  }
  if (!isObject(root)) return undefined;
  const steps = new Set(paths.map((path) => path.split('.')[0] ?? '').filter((step) => step !== '*'));
  const kept = [...steps].flatMap((step) => {
    const found = member(root, step);
    const value = found === undefined ? undefined : confine(found, below(step));
    return value === undefined ? [] : [[step, value]];
  });
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
