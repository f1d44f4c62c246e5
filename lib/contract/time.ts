import * as z from 'zod/mini';

/** A larger number is a time in milliseconds. */
export const LAST_PLAUSIBLE_SECOND = 99_999_999_999;

/** The Unix milliseconds of an ISO 8601 date or time. `Date.parse` alone reads 31 February as a day in March. */
export function parseIsoTime(text: string): number | undefined {
  return z.iso.date().safeParse(text.slice(0, 10)).success ? Date.parse(text) : undefined;
}
