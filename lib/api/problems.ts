import { PROBLEMS, type ProblemCode } from '../contract/problems.ts';
import type { Response } from './http.ts';

// An `import` of node:http would also load Node's whole fetch client, in every cold start.
const { STATUS_CODES } = process.getBuiltinModule('node:http');

/** `extra` are headers, and `members` go into the document. */
export function problem(
  code: ProblemCode,
  detail: string,
  extra: Record<string, string> = {},
  members: object = {},
): Response {
  const status = PROBLEMS[code];
  const headers = {
    'content-type': 'application/problem+json',
    ...(status === 401 && { 'www-authenticate': 'Bearer' }),
    ...(status === 503 && { 'retry-after': '1' }),
    ...extra,
  };
  return {
    status,
    headers,
    body: JSON.stringify({ type: 'about:blank', title: STATUS_CODES[status], status, code, detail, ...members }),
  };
}
