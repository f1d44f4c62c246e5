import { isObject, type Json, type JsonObject, jsonEquals } from '../contract/json.ts';
import { LIMITS } from '../contract/limits.ts';
import { compareNumbers, isNumber } from '../contract/numbers.ts';
import { clip } from '../contract/text.ts';
import type { AnyMatch, Comparison, Condition, Verdict } from './definition.ts';
import { valuesAt } from './paths.ts';
import { compiledPattern } from './patterns.ts';
import { combine } from './verdicts.ts';

type Test = (found: Json, operand: Json) => boolean;

function comparing(accept: (order: number) => boolean): Test {
  return (found, operand) => isNumber(found) && isNumber(operand) && accept(compareNumbers(found, operand));
}

const TESTS: Record<Exclude<Comparison['op'], 'ne'>, Test> = {
  exists: () => true,
  eq: jsonEquals,
  in: (found, operand) => Array.isArray(operand) && operand.some((entry) => jsonEquals(found, entry)),
  contains: (found, operand) =>
    Array.isArray(found)
      ? found.some((entry) => jsonEquals(entry, operand))
      : typeof found === 'string' && typeof operand === 'string' && found.includes(operand),
  matches: (found, operand) =>
    typeof operand === 'string' &&
    (Array.isArray(found) ? found : [found]).some(
      (entry) => typeof entry === 'string' && compiledPattern(operand).test(entry),
    ),
  gt: comparing((order) => order > 0),
  gte: comparing((order) => order >= 0),
  lt: comparing((order) => order < 0),
  lte: comparing((order) => order <= 0),
};

/** `known` has the verdicts of the parts whose documents are not among the facts. */
export function evaluateCondition(
  condition: Condition,
  facts: JsonObject,
  known?: ReadonlyMap<object, Verdict>,
): Verdict {
  const verdict = known?.get(condition);
  if (verdict) return verdict;
  if ('conditions' in condition) {
    return combine(
      condition.op,
      condition.conditions.map((each) => evaluateCondition(each, facts, known)),
    );
  }
  if (condition.op === 'anyMatch') return evaluateAnyMatch(condition, facts);
  return explain(condition, compare(condition, facts, new Allowance(condition.most)));
}

/** What one condition may still read. Routing must finish in time, or the run's deadlines would never be acted on. */
class Allowance {
  readonly #most: number;
  #values = 0;
  #patternWork = 0;

  constructor(most = Number.POSITIVE_INFINITY) {
    this.#most = most;
  }

  readonly take = (values: number): boolean => {
    this.#values += values;
    return this.#values <= this.#most;
  };

  takeText(characters: number, pattern: string): void {
    this.take(characters);
    this.#patternWork += characters * compiledPattern(pattern).programSize();
  }

  /** Why the condition is not tried, once the allowance is used up. */
  get excess(): string | undefined {
    if (this.#values > this.#most) {
      return `it would read more values or characters than the limit of ${this.#most.toLocaleString('en-US')}; test a smaller value`;
    }
    if (this.#patternWork <= LIMITS.patternWork) return undefined;
    const limit = LIMITS.patternWork.toLocaleString('en-US');
    return `its steps times the text's length are over the limit of ${limit}; simplify the pattern, or match a shorter value`;
  }
}

interface Finding {
  readonly holds: boolean;
  /** The values that decided it. */
  readonly found: Json[];
  readonly excess?: string;
}

/** Searching plain text is this much quicker than comparing values. */
const CHARACTERS_PER_VALUE = 100;

function compare({ path, op, value = null }: Comparison, root: Json, allowance: Allowance): Finding {
  const values = valuesAt(root, path, allowance.take);
  for (const found of op === 'contains' || op === 'matches' ? values : []) {
    if (Array.isArray(found) && !allowance.take(found.length)) break;
    if (op === 'matches' && typeof value === 'string') allowance.takeText(textLength(found), value);
    else if (typeof found === 'string') allowance.take(found.length / CHARACTERS_PER_VALUE);
  }
  const { excess } = allowance;
  if (excess) return { holds: false, found: [], excess };
  const witness = values.find((found) => TESTS[op === 'ne' ? 'eq' : op](found, value));
  return { holds: (witness === undefined) === (op === 'ne'), found: witness === undefined ? values : [witness] };
}

function textLength(found: Json): number {
  return [found].flat().reduce<number>((sum, entry) => sum + (typeof entry === 'string' ? entry.length : 0), 0);
}

function explain({ path, op, value = null }: Comparison, { holds, found, excess }: Finding): Verdict {
  const claim = op === 'exists' ? `${path} exists` : `${path} ${op} ${sketch(value)}`;
  if (excess) return { holds, reason: `${claim} was not tried: ${excess}` };
  return { holds, reason: `${claim} is ${holds} (found ${found.length === 0 ? 'nothing' : sketchAll(found, 2)})` };
}

/** Without a match, the reason tells of the object that came closest. */
function evaluateAnyMatch({ path, match: { conditionMode, conditions }, most }: AnyMatch, facts: JsonObject): Verdict {
  const allowance = new Allowance(most);
  const objects = valuesAt(facts, `${path}.*`, allowance.take).filter(isObject);
  if (allowance.excess) return { holds: false, reason: `${path} anyMatch was not tried: ${allowance.excess}` };
  const inner = conditions.map((condition) => ({ condition, allowance: new Allowance(most) }));
  const wanted = conditionMode === 'all' ? conditions.length : 1;
  let closest: { met: number; index: number; findings: [Comparison, Finding][] } | undefined;
  for (const [index, object] of objects.entries()) {
    const findings = inner.map((each): [Comparison, Finding] => [
      each.condition,
      compare(each.condition, object, each.allowance),
    ]);
    const met = findings.filter(([, { holds }]) => holds).length;
    const isSpent = conditionMode === 'all' && findings.some(([, { excess }]) => excess);
    if (!closest || met > closest.met || isSpent) closest = { met, index, findings };
    if (met >= wanted || isSpent) break;
  }
  if (!closest) return { holds: false, reason: `${path} anyMatch is false (found no list of objects)` };
  const { holds, reason } = combine(
    conditionMode,
    closest.findings.map((each) => explain(...each)),
  );
  const which = `object ${closest.index + 1} of ${objects.length}`;
  return { holds, reason: `${path} anyMatch is ${holds} (${holds ? which : `${which} is closest`}: ${reason})` };
}

const SHOWN_ENTRIES = 6;

/** The start of a value, in time that does not depend on its size. */
function sketch(value: Json, levels = 2): string {
  if (Array.isArray(value)) return `[${sketchAll(value, levels - 1)}]`;
  if (isObject(value)) return `{${clip(firstKeys(value), 60)}}`;
  return clip(JSON.stringify(typeof value === 'string' ? clip(value, 60) : value), 80);
}

function sketchAll(values: Json[], levels: number): string {
  const shown = values.slice(0, levels < 0 ? 0 : SHOWN_ENTRIES).map((value) => sketch(value, levels));
  return clip([...shown, ...(values.length > shown.length ? ['…'] : [])].join(', '), 160);
}

/** Listing an object's keys takes time for each, and many conditions may find the same object. */
const listed = new WeakMap<JsonObject, string>();

function firstKeys(object: JsonObject): string {
  const keys = listed.get(object) ?? Object.keys(object).slice(0, SHOWN_ENTRIES).join(', ');
  listed.set(object, keys);
  return keys;
}
