import { InputError } from '../contract/errors.ts';
import { isObject, type JsonObject, parseJson } from '../contract/json.ts';
import type { Request } from './http.ts';

const MAX_DEPTH = 8;

export function objectIn(text: string, maxDepth?: number): JsonObject {
  const body = parseJson(text, 'the body', maxDepth);
  if (isObject(body)) return body;
  throw new InputError('invalid_request', 'the body must be a JSON object');
}

/** The body of a request that sets something: a small object whose numbers are plain. No body counts as `{}`. */
export function settingsIn(request: Request, maxBytes: number): JsonObject {
  return JSON.parse(JSON.stringify(objectIn(request.text(maxBytes).trim() || '{}', MAX_DEPTH)));
}

/** The body of a PUT. An empty one is more likely an unset variable than a wish to clear everything. */
export function replacementIn(request: Request, maxBytes: number): JsonObject {
  if (request.text(maxBytes).trim()) return settingsIn(request, maxBytes);
  throw new InputError('invalid_request', 'the body is empty; send {} to clear every key');
}

/** A member of a body that is text, or a number that stands for text. Null counts as absent. */
export function textIn(body: JsonObject, name: string): string | undefined {
  const value = body[name] ?? undefined;
  if (typeof value !== 'object') return value?.toString();
  throw new InputError('invalid_request', `${name} must be text`);
}
