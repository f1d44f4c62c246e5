import * as z from 'zod';
import { LIMITS } from '../contract/limits.ts';
import { quote } from '../contract/text.ts';
import { kindOf } from '../contract/validation.ts';
import { type Path, type Report, suggest } from '../input/findings.ts';
import { anyText, flag, oneOf, section, text, textLike } from '../input/scalars.ts';
import { Numeral } from '../input/tree.ts';
import type { Params, ParamValue } from '../workflow/definition.ts';
import { PARAM_TYPES, type Param } from './config.ts';

// A service declares its parameters, and each stage gives them values.

const paramName = z
  .string()
  .regex(/^[A-Za-z][\w-]{0,63}$/, 'must be up to 64 letters, digits, - and _, starting with a letter');

const declaration = section({
  name: textLike(paramName),
  label: anyText.optional().describe('What the editor calls it'),
  type: oneOf(PARAM_TYPES).default('string'),
  required: flag.default(false),
  default: z.unknown().optional(),
  options: z.array(text).min(1).max(100).optional().describe('For select: the values to choose from'),
}).transform(({ default: given, ...param }, context): Param => {
  const refuse = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
  if ((param.type === 'select') !== (param.options !== undefined)) {
    refuse('options', param.options ? 'belongs to the type select; remove it' : 'is missing; a select needs some');
  }
  const { value, problem } = given === undefined ? {} : readValue(param, given);
  if (problem) refuse('default', problem);
  return { ...param, default: value };
});

export const declarationsSchema = z
  .array(declaration)
  .max(LIMITS.params)
  .superRefine((params, context) => {
    for (const [index, { name }] of params.entries()) {
      if (params.findIndex((other) => other.name === name) === index) continue;
      context.addIssue({ code: 'custom', path: [index, 'name'], message: `repeats ${quote(name)}` });
    }
  });

export const valuesSchema = z.record(paramName, z.unknown());

function readValue(
  { type, options = [] }: Pick<Param, 'type' | 'options'>,
  given: unknown,
): { value?: ParamValue; problem?: string } {
  const plain = given instanceof Numeral ? given.value : given;
  if (type === 'number') {
    const value = typeof plain === 'string' && /^\s*-?\d+(\.\d+)?\s*$/.test(plain) ? Number(plain) : plain;
    return typeof value === 'number' && Number.isFinite(value)
      ? { value }
      : { problem: `must be a number, not ${kindOf(plain)}` };
  }
  if (type === 'boolean') {
    const value = flag.safeParse(given).data;
    return value === undefined ? { problem: `must be true or false, not ${kindOf(plain)}` } : { value };
  }
  const value = anyText.safeParse(given).data;
  if (value === undefined) return { problem: `must be text, not ${kindOf(plain)}` };
  if (value.length > LIMITS.paramLength)
    return { problem: `is longer than the limit of ${LIMITS.paramLength} characters` };
  if (type === 'string' || options.includes(value)) return { value };
  return { problem: `cannot be ${quote(value)}; ${suggest(value, options)}` };
}

/** Declarations that fit whatever was written, for a stage whose worker is its tenant's own. */
export function impliedBy(written: Readonly<Record<string, unknown>>): Param[] {
  return Object.entries(written).map(([name, value]) => {
    const kind = value instanceof Numeral ? 'number' : typeof value;
    return { name, type: kind === 'number' || kind === 'boolean' ? kind : 'string', required: false };
  });
}

/** A stage's values with their defaults. Nothing, if its service has no parameters. */
export function compileParams(
  written: Readonly<Record<string, unknown>>,
  declared: readonly Param[],
  path: Path,
  report: Report,
): Params | undefined {
  const names = declared.map(({ name }) => name);
  if (names.length > LIMITS.params) report.error(path, `has more entries than the limit of ${LIMITS.params}`);
  for (const name of Object.keys(written).filter((name) => !names.includes(name))) {
    report.error([...path, name], `is not a parameter of this operation; ${suggest(name, names)}`);
  }
  const values = declared.flatMap((param) => {
    const { name, required } = param;
    const { value, problem } = Object.hasOwn(written, name)
      ? readValue(param, written[name])
      : { value: param.default, problem: undefined };
    if (problem) report.error([...path, name], problem);
    else if (required && (value ?? '') === '') report.error([...path, name], 'is missing; this operation requires it');
    return value === undefined ? [] : [[name, value]];
  });
  return declared.length > 0 ? Object.fromEntries(values) : undefined;
}
