import * as z from 'zod';
import { isObject, type Json, type JsonObject } from '../../contract/json.ts';
import { section } from '../../input/scalars.ts';

// The API's form of a destination follows from the file's: where the file names a secret with `xFromEnv`, a tenant
// gives its value as `x`.

const FROM_ENV = 'FromEnv';
/** Only the operator may lift the address guard. */
const OPERATORS_KEY = 'allowPrivateNetwork';

export function isOperatorsKey(key: string): boolean {
  return key.endsWith(FROM_ENV) || key === OPERATORS_KEY;
}

function unwrapped(schema: z.ZodType | undefined): z.ZodType | undefined {
  const wraps = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault;
  return wraps ? unwrapped(schema.unwrap() as z.ZodType) : schema;
}

/** Whether `key` holds a secret or a map of them. A scalar that the file also takes in the open is not secret. */
function secrecyOf({ shape }: z.ZodObject, key: string): 'one' | 'map' | undefined {
  if (!Object.hasOwn(shape, key + FROM_ENV)) return undefined;
  if (unwrapped(shape[key + FROM_ENV]) instanceof z.ZodRecord) return 'map';
  return Object.hasOwn(shape, key) ? undefined : 'one';
}

/** The schema of the by-value form. It checks the secrets' types, and leaves the rest as the file has it. */
export function byValueSchema(keys: z.ZodObject): z.ZodObject {
  const secret = z.string().min(1).meta({ writeOnly: true });
  const entries = Object.entries<z.ZodType>(keys.shape).flatMap(([written, schema]): [string, z.ZodType][] => {
    const key = written.replace(/FromEnv$/, '');
    const inner = unwrapped(schema);
    const secrecy = secrecyOf(keys, key);
    if (secrecy ? key === written : isOperatorsKey(written)) return [];
    let value: z.ZodType;
    if (secrecy) value = inner instanceof z.ZodRecord ? z.record(inner.keyType as z.ZodString, secret) : secret;
    else if (inner instanceof z.ZodObject) value = byValueSchema(inner);
    else return [[key, schema]];
    return [[key, inner === schema ? value : value.optional()]];
  });
  return section(Object.fromEntries(entries));
}

export interface Split {
  /** The file's form, which names each secret. */
  readonly named: JsonObject;
  /** What is left without the secrets. */
  readonly open: JsonObject;
  readonly secrets: readonly { readonly name: string; readonly path: readonly string[]; readonly value: string }[];
}

/** Takes the secrets out of a document that fits `byValueSchema(keys)`. */
export function splitSecrets(keys: z.ZodObject, given: JsonObject, at: readonly string[] = []): Split {
  const secrets: Split['secrets'][number][] = [];
  const [named, open]: [JsonObject, JsonObject] = [{}, {}];
  const take = (value: Json, path: string[], name = path.join('_')): string => {
    secrets.push({ name, path, value: String(value) });
    return name;
  };
  for (const [key, value] of Object.entries(given)) {
    const path = [...at, key];
    const inner = unwrapped(keys.shape[key]);
    const secrecy = secrecyOf(keys, key);
    if (secrecy === 'one') {
      named[key + FROM_ENV] = take(value, path);
    } else if (secrecy === 'map') {
      named[key + FROM_ENV] = Object.fromEntries(
        Object.entries(value as JsonObject).map(([entry, each], index) => [
          entry,
          take(each, [...path, entry], [...path, index].join('_')),
        ]),
      );
    } else if (inner instanceof z.ZodObject && isObject(value)) {
      const part = splitSecrets(inner, value, path);
      [named[key], open[key]] = [part.named, part.open];
      secrets.push(...part.secrets);
    } else {
      [named[key], open[key]] = [value, value];
    }
  }
  return { named, open, secrets };
}
