import * as z from 'zod/mini';
import { InputError } from './errors.ts';
import { type JsonObject, parseJson } from './json.ts';
import { LIMITS } from './limits.ts';
import { RESULT_SCHEMA } from './schema-names.ts';
import { anyObject, numeric, omissible, validate } from './validation.ts';

export const resultSchema = z.object({
  schema: z.literal(RESULT_SCHEMA),
  stage: z.object({ operation: z.string().check(z.minLength(1)) }),
  result: omissible(anyObject),
  payload: omissible(anyObject),
});

const dispatchId = omissible(z.string());

export const failureSchema = z.object({ reason: z.string().check(z.minLength(1)), dispatchId });

export const heartbeatSchema = z.object({
  progress: omissible(numeric(z.number().check(z.gte(0), z.lte(1)))),
  message: omissible(z.string()),
  dispatchId,
});

export const ackSchema = z.object({ dispatchId: z.string() });

export const claimSchema = z.object({
  operation: z.string().check(z.minLength(1)),
  max: omissible(numeric(z.int().check(z.gte(1), z.lte(10)))),
  waitSeconds: omissible(numeric(z.number().check(z.gte(0), z.lte(20)))),
});

export type Output = { readonly result: JsonObject } | { readonly payload: JsonObject };

/** Reads a callback's body. */
export function parseResult(text: string): { operation: string; output: Output } {
  const body = parseJson(text, 'the body', LIMITS.nesting);
  const { stage, result, payload } = validate(resultSchema, body, 'invalid_result');
  if (result && !payload) return { operation: stage.operation, output: { result } };
  if (payload && !result) return { operation: stage.operation, output: { payload } };
  throw new InputError(
    'invalid_channels',
    `the body has ${result ? 'both result and' : 'neither result nor'} payload; send exactly one of them`,
  );
}

/** Reads the reason with which a worker gives up. */
export function parseFailure(text: string): z.infer<typeof failureSchema> {
  return validate(failureSchema, parseJson(text, 'the body', LIMITS.nesting), 'invalid_failure');
}
