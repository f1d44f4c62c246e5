import * as z from 'zod/mini';
// Through `z.core`, a bundle would take in all of Zod with its locales.
import { $constructor } from 'zod/v4/core';
import { type InputCode, InputError } from './errors.ts';
import { isObject, type JsonObject } from './json.ts';
import { isExactNumber, isNumber, toDouble } from './numbers.ts';
import { quote } from './text.ts';

/** A list is checked no further than this many mistakes. */
const MAX_MISTAKES = 20;

/** Parses with a schema, or throws an InputError that names the first few wrong fields under `root`. */
export function validate<T>(schema: z.core.$ZodType<T>, value: unknown, code: InputCode, root = ''): T {
  const parsed = z.safeParse(schema, value, { error: describeIssue });
  if (parsed.success) return parsed.data;
  const { issues } = parsed.error;
  const shown = issues.slice(0, 3).map(({ path, message }) => `${formatPath(path, root) || 'the body'} ${message}`);
  if (issues.length >= MAX_MISTAKES) shown.push('and many more');
  else if (issues.length > shown.length) shown.push(`and ${issues.length - shown.length} more`);
  throw new InputError(code, shown.join('; '));
}

/** A misspelt key would be ignored, so a body that has one is refused. */
export function assertOnly(body: JsonObject, keys: readonly string[]): void {
  const unknown = Object.keys(body).find((key) => !keys.includes(key));
  if (unknown === undefined) return;
  throw new InputError('invalid_request', `${quote(unknown)} is not a key of this body; use ${keys.join(', ')}`);
}

export function formatPath(path: readonly PropertyKey[], root = ''): string {
  return path.reduce<string>(
    (text, step) => (typeof step === 'number' ? `${text}[${step}]` : `${text}${text && '.'}${String(step)}`),
    root,
  );
}

const KINDS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'an object',
  record: 'an object',
};

export function kindOf(value: unknown): string {
  if (value === null || typeof value === 'boolean') return String(value);
  if (isNumber(value)) return `the number ${toDouble(value)}`;
  if (typeof value === 'string' && value.includes('\u00a0')) return 'text with a no-break space';
  return KINDS[Array.isArray(value) ? 'array' : typeof value] ?? typeof value;
}

/** The predicate of a sentence whose subject is the field. */
export function describeIssue(issue: z.core.$ZodRawIssue): string {
  switch (issue.code) {
    case 'invalid_type': {
      const expected = KINDS[issue.expected] ?? issue.expected;
      return issue.input === undefined
        ? `is missing; set it to ${expected}`
        : `must be ${expected}, not ${kindOf(issue.input)}`;
    }
    case 'invalid_value':
      return `must be ${issue.values.map((value) => JSON.stringify(value)).join(' or ')}`;
    case 'too_small':
      if (issue.origin === 'string' || issue.origin === 'array') return 'must not be empty';
      return `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
    case 'too_big':
      if (issue.origin === 'array') return `has more entries than the limit of ${issue.maximum}`;
      return `must be at most ${issue.maximum}${issue.origin === 'string' ? ' characters long' : ''}`;
    case 'unrecognized_keys':
      return `has a field that is not allowed; remove ${issue.keys.slice(0, 3).map(quote).join(', ')}`;
    default:
      return 'is not valid';
  }
}

/** Runs `prepare` on a value before its schema sees it. */
export function prepared<T extends z.core.$ZodType>(
  prepare: (value: unknown) => unknown,
  schema: T,
): z.ZodMiniPipe<z.ZodMiniTransform, T> {
  return z.pipe(z.transform(prepare), schema as never);
}

/** A number field, which also takes spellings such as `1.0`. */
export function numeric<T extends z.core.$ZodType<number>>(schema: T): z.ZodMiniPipe<z.ZodMiniTransform, T> {
  return prepared((value) => (isExactNumber(value) ? toDouble(value) : value), schema);
}

/** A field that may be missing or `null`. */
export function omissible<T extends z.core.$ZodType>(
  schema: T,
): z.ZodMiniOptional<z.ZodMiniPipe<z.ZodMiniTransform, z.ZodMiniOptional<T>>> {
  return z.optional(prepared((value) => value ?? undefined, z.optional(schema)));
}

const StoppingList = $constructor<z.ZodMiniArray>('StoppingList', (list, definition) => {
  const base: $constructor<z.ZodMiniArray> = z.ZodMiniArray;
  base.init(list, definition);
  const parseWhole = list._zod.parse;
  list._zod.parse = (payload, context) => {
    if (!Array.isArray(payload.value)) return parseWhole(payload, context);
    const entries = [...payload.value];
    for (let index = 0; index < entries.length && payload.issues.length < MAX_MISTAKES; index++) {
      const entry = definition.element._zod.run({ value: entries[index], issues: [] }, context) as z.core.ParsePayload;
      for (const issue of entry.issues) payload.issues.push({ ...issue, path: [index, ...(issue.path ?? [])] });
      entries[index] = entry.value;
    }
    payload.value = entries;
    return payload;
  };
});

/** A list from outside. `z.array` collects every mistake, and the half million in a megabyte overflow its stack. */
export function listOf<T extends z.core.$ZodType>(element: T): z.ZodMiniArray<T> {
  return new StoppingList({ type: 'array', element }) as z.ZodMiniArray<T>;
}

export function textUpTo(bytes: number): z.ZodMiniString<string> {
  return z.string().check(
    z.refine((text) => Buffer.byteLength(text) <= bytes, `is longer than the limit of ${bytes} bytes; shorten it`),
    z.refine((text) => text.isWellFormed(), 'holds half of a surrogate pair; send valid Unicode'),
  );
}

/** Any object, passed on as it is. Zod's own records copy theirs, and lose a `__proto__` key on the way. */
export const anyObject: z.ZodMiniCustom<JsonObject, JsonObject> = z
  .custom<JsonObject>(isObject, { error: ({ input }) => `must be an object, not ${kindOf(input)}` })
  .register(z.globalRegistry, { type: 'object' });
