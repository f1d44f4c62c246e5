import { RE2JS } from 're2js';
import * as z from 'zod';
import { messageOf } from '../contract/errors.ts';
import type { Json } from '../contract/json.ts';
import { LIMITS } from '../contract/limits.ts';
import { exactNumber, isNumber } from '../contract/numbers.ts';
import { quote } from '../contract/text.ts';
import { kindOf } from '../contract/validation.ts';
import { suggest } from '../input/findings.ts';
import { anyText, oneOf, section, text, textLike } from '../input/scalars.ts';
import { Numeral } from '../input/tree.ts';
import { type Comparison, type Condition, MODES, OPERATORS } from '../workflow/definition.ts';
import { CONDITION_ROOTS } from '../workflow/facts.ts';
import { isWithin } from '../workflow/paths.ts';

export function pathFrom(roots: readonly string[]): z.ZodType<string> {
  return text.superRefine((path, context) => {
    const problem = pathProblem(path, roots);
    if (problem) context.addIssue({ code: 'custom', message: problem });
  });
}

function pathProblem(path: string, roots: readonly string[]): string | undefined {
  const steps = path.split('.');
  if (steps.includes('')) return 'has an empty step; write it like inputs.classify.properties';
  if (isWithin(path, roots)) return undefined;
  const twoSteps = roots.some((root) => root.startsWith(`${steps[0]}.`));
  const root = steps.slice(0, twoSteps ? 2 : 1).join('.');
  return `cannot start at ${quote(root)}; ${suggest(root, roots)}`;
}

/** Numbers keep their spelling, and one that JSON cannot spell becomes text. */
export function toJson(value: unknown): Json {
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

const label = anyText.optional().describe("An editor's label; it has no effect");
const operand = z.unknown().optional().describe('The operand. Nothing is coerced: "3" is not 3');
export const conditionMode = oneOf(MODES).default('all').describe('Whether all of conditions must hold, or any one');

type Written = { readonly op: string; readonly path?: unknown; readonly value?: unknown };

function checkOperand({ path, op, value }: Written, context: z.RefinementCtx): void {
  const given = value === undefined ? undefined : operandFor(typeof path === 'string' ? path : '', op, value);
  const problem = operandProblem(op, given);
  if (problem) context.addIssue({ code: 'custom', path: ['value'], message: problem });
}

/** A check runs also when another key of the condition is wrong. */
function whenOneOf(operators: readonly string[]): { when(payload: { value: unknown }): boolean } {
  return { when: ({ value }) => operators.includes((value as Written | null)?.op ?? '') };
}

function comparison(path: string, op: Comparison['op'], value: unknown, fullPath = path): Comparison {
  return op === 'exists' ? { path, op } : { path, op, value: operandFor(fullPath, op, value) };
}

const innerSchema = section({
  path: text
    .refine((path) => !path.split('.').includes(''), 'has an empty step; write it like box.width')
    .describe('A dotted path that starts at the object, such as classified'),
  op: oneOf(OPERATORS),
  value: operand,
  field: label,
})
  .superRefine((written, context) => checkOperand({ ...written, path: '' }, context), whenOneOf(OPERATORS))
  .transform(({ path, op, value }) => comparison(path, op, value, ''));

const ALL_OPERATORS = [...OPERATORS, 'anyMatch', ...MODES] as const;
const FORM_KEYS = { path: 'text', match: 'an object', conditions: 'a list', value: undefined };

function checkForm(
  written: Written & Partial<Record<keyof typeof FORM_KEYS, unknown>>,
  context: z.RefinementCtx,
): void {
  const { op } = written;
  const isGroup = op === 'all' || op === 'any';
  const own = isGroup ? ['conditions'] : ['path', op === 'anyMatch' ? 'match' : 'value'];
  for (const [key, kind] of Object.entries(FORM_KEYS)) {
    const value = written[key as keyof typeof FORM_KEYS];
    const refuse = (message: string): void => context.addIssue({ code: 'custom', path: [key], message });
    // Hub writes a group with an empty path and a null value.
    if (!own.includes(key) && (value ?? '') !== '') refuse(`does not belong to ${op}; remove it`);
    if (own.includes(key) && kind && (value ?? '') === '') refuse(`is missing; set it to ${kind}`);
  }
  if (own.includes('value')) checkOperand(written, context);
}

export const conditionSchema: z.ZodType<Condition> = section({
  path: textLike(z.string().max(1024))
    .superRefine((path, context) => {
      const problem = path && pathProblem(path, CONDITION_ROOTS);
      if (problem) context.addIssue({ code: 'custom', message: problem });
    })
    .optional()
    .describe('A dotted path, such as inputs.classify.properties; * fans out over a list'),
  op: oneOf(ALL_OPERATORS),
  value: operand,
  match: section({ conditionMode, conditions: z.array(innerSchema).min(1) })
    .optional()
    .describe('For anyMatch: what one object of the list at path must meet'),
  conditions: z
    .array(z.lazy(() => conditionSchema))
    .min(1)
    .optional()
    .describe('For all and any: the members of the group'),
  field: label,
})
  .superRefine(checkForm, whenOneOf(ALL_OPERATORS))
  .transform(({ path = '', op, value, match, conditions = [] }): Condition => {
    if (op === 'all' || op === 'any') return { op, conditions };
    if (op !== 'anyMatch') return comparison(path, op, value);
    return { path, op, match: match ?? { conditionMode: 'all', conditions: [] } };
  });
