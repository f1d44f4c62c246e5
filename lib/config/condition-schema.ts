import { RE2JS } from 're2js';
import * as z from 'zod';
import { messageOf } from '../contract/errors.ts';
import type { Json } from '../contract/json.ts';
import { LIMITS } from '../contract/limits.ts';
import { exactNumber, isNumber } from '../contract/numbers.ts';
import { quote } from '../contract/text.ts';
import { kindOf } from '../contract/validation.ts';
import { suggest } from '../input/findings.ts';
import { oneOf, section, text } from '../input/scalars.ts';
import { Numeral } from '../input/tree.ts';
import { OPERATORS } from '../workflow/definition.ts';
import { CONDITION_ROOTS } from '../workflow/facts.ts';

export function pathFrom(roots: readonly string[]): z.ZodType<string> {
  return text.superRefine((path, context) => {
    const problem = pathProblem(path, roots);
    if (problem) context.addIssue({ code: 'custom', message: problem });
  });
}

function pathProblem(path: string, roots: readonly string[]): string | undefined {
  const steps = path.split('.');
  if (steps.includes('')) return 'has an empty step; write it like inputs.classify.properties';
  if (roots.some((root) => path === root || path.startsWith(`${root}.`))) return undefined;
  const twoSteps = roots.some((root) => root.startsWith(`${steps[0]}.`));
  const root = steps.slice(0, twoSteps ? 2 : 1).join('.');
  return `cannot start at ${quote(root)}; ${suggest(root, roots)}`;
}

function toJson(value: unknown): Json {
  if (value instanceof Numeral) {
    if (/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(value.source)) return exactNumber(value.source);
    return /^0\d+$/.test(value.source) || !Number.isFinite(value.value) ? value.source : value.value;
  }
  if (Array.isArray(value)) return value.map(toJson);
  if (typeof value !== 'object' || value === null) return value as Json;
  return Object.fromEntries(Object.entries(value).map(([key, entry]) => [key, toJson(entry)]));
}

/** These paths always hold text, so digits without quotes can only mean text. */
const TEXT_PATH = /^(device\.|user\.|key$|runId$|traceId$|operation$)/;

function operandFor(path: string, op: string, value: unknown): Json {
  const spelled = (entry: unknown): unknown =>
    entry instanceof Numeral ? entry.source : typeof entry === 'number' ? String(entry) : entry;
  if (op === 'matches') return toJson(spelled(value));
  if (!TEXT_PATH.test(path) || /^[gl]te?$/.test(op)) return toJson(value);
  return toJson(Array.isArray(value) ? value.map(spelled) : spelled(value));
}

function operandProblem(op: string, value: Json | undefined): string | undefined {
  if (op === 'exists') {
    return value === false ? 'is ignored by exists, which cannot be negated; remove it, or use ne' : undefined;
  }
  if (value === undefined) return `is missing; ${op} needs one`;
  if (op === 'in' && !Array.isArray(value)) return `must be a list for in, not ${kindOf(value)}`;
  if (/^[gl]te?$/.test(op) && !isNumber(value)) {
    return `must be a number for ${op}, not ${kindOf(value)}${typeof value === 'string' ? '; remove the quotes' : ''}`;
  }
  return op === 'matches' ? patternProblem(value) : undefined;
}

function patternProblem(pattern: Json): string | undefined {
  if (typeof pattern !== 'string') return `must be a pattern for matches, not ${kindOf(pattern)}`;
  if (pattern.length > LIMITS.patternLength) return `is longer than the limit of ${LIMITS.patternLength} characters`;
  try {
    if (RE2JS.compile(pattern).programSize() <= LIMITS.patternSteps) return undefined;
    return `expands past the limit of ${LIMITS.patternSteps} steps; use smaller {n} counts`;
  } catch (error) {
    return `is not an RE2 pattern (${messageOf(error)}); RE2 has no lookaround and no backreferences`;
  }
}

export const conditionSchema = section({
  path: pathFrom(CONDITION_ROOTS).describe('A dotted path, such as inputs.classify.properties; * fans out over a list'),
  op: oneOf(OPERATORS),
  value: z.unknown().optional().describe('The operand. Nothing is coerced: "3" is not 3'),
})
  .superRefine(
    ({ path, op, value }, context) => {
      const problem = operandProblem(
        op,
        value === undefined ? undefined : operandFor(typeof path === 'string' ? path : '', op, value),
      );
      if (problem) context.addIssue({ code: 'custom', path: ['value'], message: problem });
    },
    // Also when another key of the condition is wrong.
    { when: ({ value }) => OPERATORS.includes((value as { op?: never } | null)?.op as never) },
  )
  .transform(({ path, op, value }) =>
    op === 'exists' ? { path, op } : { path, op, value: operandFor(path, op, value) },
  );
