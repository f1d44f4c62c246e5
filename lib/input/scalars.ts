import * as z from 'zod';
import { formatDuration, parseDuration } from '../contract/duration.ts';
import { quote } from '../contract/text.ts';
import { kindOf } from '../contract/validation.ts';
import { suggest } from './findings.ts';
import { Numeral } from './tree.ts';

// Values as people write them: `"true"` and `"5"` in quotes, an id of digits without.

function asText(value: unknown): unknown {
  if (value instanceof Numeral) return value.source;
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : value;
}

export function textLike<T extends z.ZodType>(schema: T): z.ZodPreprocess<T> {
  return z.preprocess(asText, schema);
}

export const anyText = textLike(z.string());
export const text = textLike(z.string().min(1).max(1024));

const FLAGS = new Map([
  ...['true', 'yes', 'on', '1'].map((word) => [word, true] as const),
  ...['false', 'no', 'off', '0'].map((word) => [word, false] as const),
]);

export const flag = z.preprocess((value) => {
  const word = asText(value);
  return typeof word === 'string' ? (FLAGS.get(word.trim().toLowerCase()) ?? value) : value;
}, z.boolean());

export function integer(min: number, max: number): z.ZodType<number> {
  return z.preprocess((value) => {
    if (value instanceof Numeral) return value.value;
    return typeof value === 'string' && /^\s*-?\d+\s*$/.test(value) ? Number(value) : value;
  }, z.int().min(min).max(max));
}

/** A number that may have a fraction. */
export function positiveNumber(min: number, max: number): z.ZodType<number> {
  return z.preprocess((value) => {
    if (value instanceof Numeral) return value.value;
    return typeof value === 'string' && /^\s*\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;
  }, z.number().min(min).max(max));
}

/** `30s`, `15m`, `24h`, `7d` or seconds, as milliseconds. */
export function duration(min: number, max: number): z.ZodType<number> {
  const form = 'must be a duration such as 30s, 15m, 24h or 7d';
  return z
    .preprocess((value) => (value instanceof Numeral ? value.value : value), z.union([z.string(), z.number()], form))
    .transform((value, context) => {
      const milliseconds = parseDuration(value);
      if (milliseconds !== undefined && milliseconds >= min && milliseconds <= max) return milliseconds;
      const range = `must be between ${formatDuration(min)} and ${formatDuration(max)}`;
      context.addIssue({ code: 'custom', message: milliseconds === undefined ? form : range });
      return z.NEVER;
    });
}

export function oneOf<const T extends readonly [string, ...string[]]>(values: T): z.ZodEnum<{ [K in T[number]]: K }> {
  return z.enum(values, {
    error({ input }) {
      const word = asText(input);
      if (typeof word === 'string') return `cannot be ${quote(word)}; ${suggest(word, values)}`;
      return `${input === undefined ? 'is missing' : `cannot be ${kindOf(input)}`}; use one of ${values.join(', ')}`;
    },
  });
}

/** A map with fixed keys. The message of an unknown key's issue is the list of valid keys, for the suggestion. */
export function section<T extends z.ZodRawShape>(shape: T): z.ZodObject<T, z.core.$strict> {
  return z.strictObject(shape, {
    error: ({ code }) => (code === 'unrecognized_keys' ? Object.keys(shape).join(' ') : undefined),
  });
}

export const OPERATION_NAME = /^[A-Za-z0-9][\w-]{0,63}$/;
export const OPERATION_FORM = 'must be up to 64 letters, digits, - and _, starting with a letter or digit';
export const operationName = textLike(z.string().regex(OPERATION_NAME, OPERATION_FORM));

export const secretName = textLike(
  z.string().regex(/^[A-Za-z_]\w{0,127}$/, "must be a secret's name, such as ACME_TOKEN, and never its value"),
);

function isZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en-US', { timeZone: timeZone || 'UTC' }));
  } catch {
    return false;
  }
}

export const timeZone = textLike(z.string().refine(isZone, 'must be an IANA time zone, such as Europe/Brussels'));
