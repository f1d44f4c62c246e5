import type { Path, Position } from './findings.ts';

/** Configuration in which every value remembers where it was written. */
export type Tree = MapTree | { at: Position; items: Tree[] } | { at: Position; value: unknown };

export interface MapTree {
  at: Position;
  entries: Map<string, Tree>;
  /** Keys whose values carry a YAML anchor. */
  anchored?: Set<string>;
}

/** A YAML number whose spelling a double loses: `007`, `1e5`, or an id of 24 digits. The schema decides what it is. */
export class Numeral {
  readonly source: string;
  readonly value: number;

  constructor(source: string, value: number) {
    this.source = source;
    this.value = value;
  }
}

export function isMapTree(tree: Tree | undefined): tree is MapTree {
  return tree !== undefined && 'entries' in tree;
}

export function child(tree: Tree | undefined, step: string | number): Tree | undefined {
  if (isMapTree(tree)) return tree.entries.get(String(step));
  return tree && 'items' in tree ? tree.items[Number(step)] : undefined;
}

export function children(tree: Tree | undefined): [key: string, tree: Tree][] {
  if (isMapTree(tree)) return [...tree.entries];
  return tree && 'items' in tree ? tree.items.map((item, index) => [String(index), item]) : [];
}

/** A scalar as it was written. */
export function textOf(tree: Tree | undefined): string | undefined {
  if (!tree || !('value' in tree) || tree.value === null) return undefined;
  return tree.value instanceof Numeral ? tree.value.source : String(tree.value);
}

/** As Helm merges: maps key by key, and otherwise the later value wins. A later `null` removes the key. */
export function merge(base: Tree | undefined, overlay: Tree): Tree {
  if (!isMapTree(base) || !isMapTree(overlay)) return overlay;
  const entries = new Map(base.entries);
  for (const [key, tree] of overlay.entries) entries.set(key, merge(entries.get(key), tree));
  return { at: base.at, entries };
}

/** Where a path is written; for a missing key, where its parent is. */
export function locate(root: Tree, path: Path): Position {
  let tree = root;
  for (const step of path) {
    const next = child(tree, step);
    if (!next) break;
    tree = next;
  }
  return tree.at;
}

/** Plain data. A key without a value counts as absent, except in a condition's operand. */
export function toValue(tree: Tree, keepNulls = false): unknown {
  if ('value' in tree) return tree.value;
  if ('items' in tree) return tree.items.map((item) => toValue(item, keepNulls));
  return Object.fromEntries(
    [...tree.entries].flatMap(([key, entry]) => {
      const operand = keepNulls || (key === 'value' && tree.entries.has('op'));
      const value = toValue(entry, operand);
      return value === null && !operand ? [] : [[key, value]];
    }),
  );
}

/** Wraps plain data. A `Tree` may stand in it as `{ tree }`, to keep its own position. */
export function fromValue(value: unknown, at: Position): Tree {
  if (Array.isArray(value)) return { at, items: value.map((item) => fromValue(item, at)) };
  if (typeof value !== 'object' || value === null) return { at, value };
  if ('tree' in value) return (value.tree as Tree | undefined) ?? { at, value: null };
  return { at, entries: new Map(Object.entries(value).map(([key, entry]) => [key, fromValue(entry ?? null, at)])) };
}
