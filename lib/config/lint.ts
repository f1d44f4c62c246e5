import { quote } from '../contract/text.ts';
import { nearest, type Path, type Report, suggest } from '../input/findings.ts';
import type { Leaf, Need } from '../workflow/definition.ts';

// Warnings about what is valid, and will never do what its author meant.

/** The one input that Hub's pipeline is known to hand off. */
const CLASSIFIER = 'classify';
const CLASSIFIER_KEYS = ['properties', 'objectCount', 'details'];
const DEVICE_KEYS = ['deviceKey', 'deviceName', 'provider', 'storageSolution', 'siteIds', 'groupIds'];
const TEXT_VALUE = /^(key|operation|runId|traceId|media\.key|(user|tenant)\.\w+|device\.(?!siteIds|groupIds)\w+)\./;
const LIST_VALUE = /^(device\.(?:siteIds|groupIds)|inputs\.classify\.(properties|details))(\.|$)/;

export function lintNeedOperation(
  { operation, outcome }: Need,
  own: string,
  operations: readonly string[],
  path: Path,
  report: Report,
): void {
  if (operation === undefined) return;
  if (operation === own) {
    report.warn(path, 'is the stage itself, which cannot have ended before it fires');
  } else if (!operations.includes(operation) && (outcome || operation !== CLASSIFIER)) {
    const close = nearest(operation, [...operations, CLASSIFIER]);
    const effect = outcome
      ? `so it ${outcome === 'failed' ? 'never fails' : 'is never skipped'}`
      : 'so the need holds only if the hand-off brings it';
    report.warn(
      path,
      `names ${quote(operation)}, which no stage produces, ${effect}${close ? `; did you mean ${quote(close)}?` : ''}`,
    );
  }
}

export function lintCondition({ path, op }: Leaf, at: Path, report: Report, operations?: readonly string[]): void {
  lintPath(path, [...at, 'path'], report, operations);
  if (op === 'anyMatch' && path.endsWith('.*')) {
    report.warn(
      [...at, 'path'],
      `names the entries of a list, and anyMatch takes the list itself; use ${path.slice(0, -2)}`,
    );
  }
  if (LIST_VALUE.exec(path)?.[0] === path && op === 'in') {
    report.warn([...at, 'op'], `compares the whole list ${path}; use contains, or ${path}.*`);
  }
}

export function lintPath(path: string, at: Path, report: Report, operations?: readonly string[]): void {
  const problem = whyNever(path) ?? whyUnlikely(path, operations);
  if (problem) report.warn(at, problem);
}

function whyNever(path: string): string | undefined {
  const steps = path.split('.');
  const [root, second = ''] = steps;
  const list = LIST_VALUE.exec(path);
  let cause: string | undefined;
  if (root === 'device' && second && !DEVICE_KEYS.includes(second)) {
    cause = `a device has no ${quote(second)}; ${suggest(second, DEVICE_KEYS)}`;
  } else if (TEXT_VALUE.test(path)) cause = `${TEXT_VALUE.exec(path)?.[1]} is text, with nothing inside`;
  else if (second === '*') cause = `* fans out over lists only, and ${root} is an object`;
  else if (list && list[0] !== path && !path.startsWith(`${list[1]}.*`))
    cause = `${list[1]} is a list; step into it with *`;
  else if (/\[[\d*]*\]/.test(path)) cause = 'there are no brackets in a path; step into a list with .*';
  return cause && `can never match: ${cause}`;
}

function whyUnlikely(path: string, operations: readonly string[] = []): string | undefined {
  const steps = path.split('.');
  const [root, second, third] = steps;
  if (steps.some((step) => /^\d+$/.test(step))) return 'can never match an entry of a list by its index; use *';
  if (root === 'inputs' && second === CLASSIFIER && third && !CLASSIFIER_KEYS.includes(third)) {
    return `names ${quote(third)}, which Hub's classifier does not write; ${suggest(third, CLASSIFIER_KEYS)}`;
  }
  if (!second || second === CLASSIFIER) return undefined;
  if (root === 'inputs' && operations.includes(second))
    return `looks in inputs; that stage's output is results.${second}`;
  if (root === 'results' && operations.length > 0 && !operations.includes(second)) {
    return `names ${quote(second)}, which no stage produces, so only a hand-off can bring it; ${suggest(second, operations)}`;
  }
  return root === 'inputs' && nearest(second, [CLASSIFIER])
    ? `names ${quote(second)}; did you mean "classify"?`
    : undefined;
}
