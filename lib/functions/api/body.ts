import type { Request } from '../../api/http.ts';
import { InputError } from '../../contract/errors.ts';
import { isObject, type JsonObject, parseJson } from '../../contract/json.ts';

const MAX_DEPTH = 8;

/** The body of a request that sets something: a small object whose numbers are plain. No body counts as `{}`. */
export function settingsIn(request: Request, maxBytes: number): JsonObject {
  const body = parseJson(request.text(maxBytes).trim() || '{}', 'the body', MAX_DEPTH);
  if (!isObject(body)) throw new InputError('invalid_request', 'the body must be a JSON object');
  return JSON.parse(JSON.stringify(body));
}
