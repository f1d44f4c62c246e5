import * as z from 'zod/mini';
import { DAY, parseDuration } from '../contract/duration.ts';
import { LIMITS } from '../contract/limits.ts';
import { SCOPES } from '../contract/scopes.ts';
import { parseIsoTime } from '../contract/time.ts';
import { omissible, textUpTo } from '../contract/validation.ts';

export const DEFAULT_EXPIRY = '365d';
export const EXPIRY_FORM = 'a duration such as 90d, an ISO 8601 time in the future, or "never"';

export const operationName = z.string().check(z.regex(/^[A-Za-z0-9][\w-]{0,63}$/, "must be an operation's name"));

/** The body of `POST /tokens`. */
export const tokenRequestSchema = z.strictObject({
  scopes: z.array(z.enum(SCOPES)).check(z.minLength(1)),
  operations: omissible(z.array(operationName).check(z.minLength(1), z.maxLength(LIMITS.operations))),
  name: omissible(textUpTo(256)),
  expires: omissible(z.string()),
  keyPrefix: omissible(textUpTo(LIMITS.keyBytes)),
});

/** Nothing, for text that is not of `EXPIRY_FORM`. */
export function parseExpiry(text: string, now: number): { expiresAt?: number } | undefined {
  if (text === 'never') return {};
  const time = parseIsoTime(text) ?? now + (parseDuration(text) ?? Number.NaN);
  return time > now && time < now + 36_500 * DAY ? { expiresAt: time } : undefined;
}
