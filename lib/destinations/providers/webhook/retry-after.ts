import { SECOND } from '../../../contract/duration.ts';

/** HTTP's three date formats start with a weekday. `Date.parse` alone would also find a date in "-3". */
const HTTP_DATE = /^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? .*\d\d:\d\d:\d\d/;

/** The wait that a `Retry-After` header asks for. Nonsense, zero and a date in the past ask for nothing. */
export function parseRetryAfter(header: string | undefined, now: number): number | undefined {
  const text = header?.trim() ?? '';
  let wait = 0;
  if (/^\d+$/.test(text)) wait = Number(text) * SECOND;
  // The oldest format names no zone, and means GMT too.
  else if (HTTP_DATE.test(text)) wait = Date.parse(/ \d{4}$/.test(text) ? `${text} GMT` : text) - now;
  return wait > 0 ? wait : undefined;
}
