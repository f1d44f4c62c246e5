import { readFileSync, statSync } from 'node:fs';
import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, type Node, parseDocument, type YAMLMap } from 'yaml';
import { messageOf } from '../contract/errors.ts';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import { decodeText, quote } from '../contract/text.ts';
import { ConfigError, type Position, refuse } from '../input/findings.ts';
import { isMapTree, type MapTree, Numeral, type Tree } from '../input/tree.ts';

/** Aliases multiply a file, so the limit on its bytes does not bound what it expands to. */
const MAX_VALUES = 500_000;

const NO_BREAK_SPACE = 'this line has a no-break space, as text from a web page does; retype its spaces';

const INVISIBLE_MISTAKES: readonly [RegExp, string][] = [
  [/^```/, 'a Markdown fence was copied along; remove it'],
  [/^ *\t\s*[^\s#]/, 'this line is indented with a tab; use spaces'],
  [/^[ -]*\u00a0|[:,[{]\u00a0|\u00a0[\]}]/, NO_BREAK_SPACE],
];

export function readTree(file: string): MapTree {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) refuse({ file }, 'there is no such file; name the right one, or start with `stagewire init`');
  if (stats.isDirectory()) refuse({ file }, 'this is a folder; name the configuration file in it');
  if (stats.size > LIMITS.configBytes) {
    refuse({ file }, `the file is over the limit of ${formatBytes(LIMITS.configBytes)}`);
  }
  let text: string;
  try {
    text = decodeText(readFileSync(file), 'the file');
  } catch (error) {
    refuse({ file }, messageOf(error));
  }
  return parseTree(text, file);
}

/** Reads YAML, and so JSON too. */
export function parseTree(text: string, file: string, typicalKey = 'workflows'): MapTree {
  const lineCounter = new LineCounter();
  // The library's own check for repeated keys takes quadratic time, and its pretty errors quote the file's secrets.
  const document = parseDocument(text.replace(/\r\n?/g, '\n'), { lineCounter, uniqueKeys: false, prettyErrors: false });
  const positionAt = (offset = 0): Position => ({ file, line: Math.max(1, lineCounter.linePos(offset).line) });
  const tooDeep = (at: Position): never =>
    refuse(at, `this is nested deeper than the limit of ${LIMITS.nesting} levels`);
  const overflow = document.errors.find(({ code }) => code === 'RESOURCE_EXHAUSTION');
  if (overflow) tooDeep(positionAt(overflow.pos[0]));
  if (document.errors.length > 0) {
    // The parser's own words for these name a later line, and not what an editor hides.
    for (const [pattern, cause] of INVISIBLE_MISTAKES) {
      const line = text.split(/\r\n?|\n/).findIndex((each) => pattern.test(each)) + 1;
      if (line > 0 && !/^\s*[{[]/.test(text)) refuse({ file, line }, `this is not valid YAML: ${cause}`);
    }
    throw new ConfigError(
      document.errors.slice(0, 3).map(({ pos, code, message }) => ({
        ...positionAt(pos[0]),
        severity: 'error',
        message:
          code === 'MULTIPLE_DOCS'
            ? 'a second YAML document starts here; keep one per file'
            : `this is not valid YAML or JSON: ${message}`,
      })),
    );
  }

  const anchors = new Map<string, { tree: Tree; values: number }>();
  let values = 0;

  function convert(node: unknown, at: Position, depth: number): Tree {
    if (depth > LIMITS.nesting) tooDeep(at);
    const before = values++;
    if (isAlias(node)) {
      // The alias is not quoted, as it may be a password that starts with a star.
      const target =
        anchors.get(node.source) ??
        refuse(at, 'this alias has no anchor before it; text that starts with * needs quotes');
      values += target.values;
      if (values > MAX_VALUES) refuse(at, `aliases expand the file past the limit of ${MAX_VALUES} values`);
      return { ...target.tree, at };
    }
    let tree: Tree;
    if (isMap(node)) tree = convertMap(node, at, depth);
    else if (isSeq(node))
      tree = { at, items: node.items.map((item) => convert(item, positionOf(item, at), depth + 1)) };
    else tree = { at, value: scalarOf(node) };
    if (isNode(node) && node.anchor) anchors.set(node.anchor, { tree, values: values - before });
    return tree;
  }

  function convertMap(node: YAMLMap, at: Position, depth: number): MapTree {
    const own = new Map<string, Tree>();
    const inherited = new Map<string, Tree>();
    const anchored = new Set<string>();
    for (const pair of node.items) {
      const keyAt = positionOf(pair.key, at);
      if (!isScalar(pair.key)) refuse(keyAt, 'a key must be plain text; is this an unrendered {{ template }}?');
      const key = String(pair.key.source ?? pair.key.value);
      if (pair.key.type === 'PLAIN') checkBareKey(key, pair.value !== null, keyAt);
      const tree = convert(pair.value, keyAt, depth + 1);
      if (key === '<<') {
        for (const source of 'items' in tree ? tree.items : [tree]) {
          if (!isMapTree(source)) refuse(keyAt, '<< merges maps only');
          for (const [name, entry] of source.entries) if (!inherited.has(name)) inherited.set(name, entry);
        }
        continue;
      }
      if (own.has(key)) refuse(keyAt, `${quote(key)} is already set on line ${own.get(key)?.at.line}; keep one`);
      own.set(key, tree);
      if (holdsAnchor(pair.value)) anchored.add(key);
    }
    return { at, entries: new Map([...inherited, ...own]), anchored };
  }

  function positionOf(node: unknown, fallback: Position): Position {
    return isNode(node) && node.range ? positionAt(node.range[0]) : fallback;
  }

  const root = convert(document.contents, positionAt(), 0);
  if ('value' in root && root.value === null) return { at: root.at, entries: new Map() };
  return isMapTree(root) ? root : refuse(root.at, `the file must hold a map, with keys such as ${quote(typicalKey)}`);
}

/**
 * YAML reads `{ organisationId:acme }` as one key without a value. That would count as absent, and the binding would
 * apply to every tenant. The error leaves the key out, as it may hold a secret.
 */
function checkBareKey(key: string, hasColon: boolean, at: Position): void {
  if (/^-?\u00a0|:\u00a0|\u00a0$/.test(key)) refuse(at, NO_BREAK_SPACE);
  if (!hasColon && /[:=\s]/.test(key)) {
    refuse(at, 'an entry in { } needs a colon and a space after its key; text with a comma needs quotes');
  }
}

function scalarOf(node: unknown): unknown {
  if (!isScalar(node)) return null;
  const { value, source } = node;
  if (typeof value === 'number') return String(value) === source ? value : new Numeral(source ?? String(value), value);
  return typeof value === 'object' && value !== null ? source : (value ?? null);
}

/** Whether a value, or one of its direct entries, is anchored. */
function holdsAnchor(node: unknown): boolean {
  const entries = isMap(node) ? node.items.map(({ value }) => value) : isSeq(node) ? node.items : [];
  return [node, ...entries].some((entry) => isNode(entry) && Boolean((entry as Node).anchor));
}
