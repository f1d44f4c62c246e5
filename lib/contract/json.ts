import { InputError } from './errors.ts';
import { jsonMistake } from './json-mistake.ts';
import { canonicalNumber, compareNumbers, type ExactNumber, exactNumber, isExactNumber, isNumber } from './numbers.ts';

export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !isExactNumber(value);
}

/** An object's own member: `constructor` and its kin are not members. */
export function member(value: unknown, key: string): Json | undefined {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** Parses JSON so that `JSON.stringify` writes every number back as it came. */
export function parseJson(input: string, subject = 'the document', maxDepth = Number.POSITIVE_INFINITY): Json {
  const text = input.charCodeAt(0) === 0xfeff ? input.slice(1) : input;
  const { depth, doublesSuffice } = scan(text);
  if (depth > maxDepth) throw tooDeep(subject, maxDepth);
  try {
    // A reviver makes parsing several times slower, so only the documents that need one get it.
    return JSON.parse(text, doublesSuffice ? undefined : keepingSpelling());
  } catch {
    throw new InputError('invalid_json', `${subject} is not JSON: ${jsonMistake(text)}`);
  }
}

export function assertNesting(text: string, subject: string, maxDepth: number): void {
  if (scan(text).depth > maxDepth) throw tooDeep(subject, maxDepth);
}

function tooDeep(subject: string, maxDepth: number): InputError {
  return new InputError('too_deep', `${subject} is nested deeper than the limit of ${maxDepth} levels; flatten it`);
}

function keepingSpelling(): (key: string, value: unknown, context?: { source?: string }) => unknown {
  // A megabyte of `0.0` is then one object, and not a quarter of a million.
  let last: ExactNumber | undefined;
  return (_key, value, context) => {
    const source = context?.source;
    if (typeof value !== 'number' || source === undefined || String(value) === source) return value;
    if (last?.rawJSON !== source) last = exactNumber(source);
    return last;
  };
}

/** Most numbers are these, and a double holds them all. */
const SHORT_INTEGER = /\d{1,15}(?![\d.eE])/y;
const NUMBER = /[\d.eE+-]+/y;

/** One pass over text that may not be JSON at all, before the parser recurses into it. */
function scan(text: string): { depth: number; doublesSuffice: boolean } {
  let level = 0;
  let depth = 0;
  let doublesSuffice = true;
  for (let at = 0; at < text.length; at++) {
    const character = text.charAt(at);
    if (character === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
    } else if (character === '{' || character === '[') {
      depth = Math.max(depth, ++level);
    } else if (character === '}' || character === ']') {
      level--;
    } else if (doublesSuffice && (character === '-' || (character >= '0' && character <= '9'))) {
      SHORT_INTEGER.lastIndex = NUMBER.lastIndex = at;
      if (SHORT_INTEGER.test(text)) {
        at = SHORT_INTEGER.lastIndex - 1;
        continue;
      }
      const source = NUMBER.exec(text)?.[0] ?? character;
      doublesSuffice = String(Number(source)) === source;
      at += source.length - 1;
    }
  }
  return { depth, doublesSuffice };
}

/** The same text for equal values, whatever their key order, spacing or spelling of numbers. */
export function canonicalJson(value: Json): string {
  if (isNumber(value)) return canonicalNumber(value);
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const keys = Object.keys(value).sort();
  return objectText(keys.map((key) => [key, canonicalJson(value[key] ?? null)]));
}

export function jsonEquals(left: Json, right: Json): boolean {
  if (isNumber(left) || isNumber(right)) return isNumber(left) && isNumber(right) && compareNumbers(left, right) === 0;
  if (Array.isArray(left)) {
    return (
      Array.isArray(right) &&
      left.length === right.length &&
      left.every((entry, index) => jsonEquals(entry, right[index] ?? null))
    );
  }
  if (!isObject(left) || !isObject(right)) return left === right;
  const keys = Object.keys(left);
  return (
    keys.length === Object.keys(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && jsonEquals(left[key] ?? null, right[key] ?? null))
  );
}

/** Joins members that are JSON text already, so that large documents travel without being parsed. */
export function objectText(members: Iterable<readonly [key: string, json: string]>): string {
  // Unlike `join`, adding strings copies nothing until the whole is used.
  let text = '';
  for (const [key, json] of members) text += `${text && ','}${JSON.stringify(key)}:${json}`;
  return `{${text}}`;
}

/** An object's members as JSON text, for `objectText`. */
export function membersOf(value: object): [key: string, json: string][] {
  return Object.entries(value).flatMap(([key, entry]) => (entry === undefined ? [] : [[key, JSON.stringify(entry)]]));
}

const ZERO_OBJECT_ID = '0'.repeat(24);
const ZERO_TIME = -62_135_596_800;

/** Go writes `null`, `""`, `0`, `{}`, an id of zeros or the year 1 for a field that it does not set. */
export function isUnset(value: unknown): value is undefined {
  if (isObject(value)) return Object.keys(value).length === 0;
  return [undefined, null, '', 0, ZERO_OBJECT_ID, ZERO_TIME].includes(value as never);
}
