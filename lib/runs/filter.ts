import { DAY, parseDuration } from '../contract/duration.ts';
import { InputError } from '../contract/errors.ts';
import { LIMITS } from '../contract/limits.ts';
import { parseIsoTime } from '../contract/time.ts';
import { RUN_STATES } from '../workflow/run.ts';
import type { RunFilter } from './listing.ts';

export const DEFAULT_PAGE_SIZE = 50;
export const MAX_PAGE_SIZE = 200;
export const RUN_FILTERS = [
  'state',
  'workflowId',
  'key',
  'device',
  'sourceRef',
  'since',
  'until',
  'endedSince',
] as const;

/** Reads the filters of a listing, from a query string or from flags. An empty value counts as absent. */
export function parseRunFilter(given: Partial<Record<keyof RunFilter, string>>, now: number): RunFilter {
  const state = parseState(given.state, RUN_STATES);
  const [workflowId, device, sourceRef] = (['workflowId', 'device', 'sourceRef'] as const).map((name) => {
    if (Buffer.byteLength(given[name] ?? '') <= LIMITS.idBytes) return given[name] || undefined;
    throw new InputError('invalid_query', `${name} is longer than the limit of ${LIMITS.idBytes} bytes`);
  });
  const [since, until, endedSince] = (['since', 'until', 'endedSince'] as const).map((name) =>
    given[name] ? parseTime(name, given[name], now) : undefined,
  );
  return { state, workflowId, key: given.key || undefined, device, sourceRef, since, until, endedSince };
}

export function parseState<State extends string>(
  text: string | undefined,
  states: readonly State[],
): State | undefined {
  const state = states.find((known) => known === text);
  if (text && !state) throw new InputError('invalid_query', `state must be one of ${states.join(', ')}`);
  return state;
}

/** The time that the filter `name` gives, in Unix milliseconds. */
export function parseTime(name: string, text: string, now: number): number {
  // A query string turns an offset's unescaped + into a space.
  const iso = text.includes('T') ? text.replace(/ (\d\d:?\d\d)$/, '+$1') : text;
  const time = /^\d+(\.\d*)?$/.test(text)
    ? unixTime(name, text, now)
    : (parseIsoTime(iso) ?? now - (parseDuration(/[a-z]/.test(text) ? text : '') ?? Number.NaN));
  if (Number.isFinite(time)) return Math.min(time, 9_999_999_999_999);
  throw new InputError('invalid_query', `${name} must be an ISO 8601 time, Unix seconds, or an age such as 15m`);
}

/** A year, and as much of its month, day and time as follows. */
const CALENDAR = /^20\d\d((0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?)?)?$/;

/** Seconds, or from twelve digits milliseconds. Digits that spell a date are refused, unless they are also about now. */
function unixTime(name: string, text: string, now: number): number {
  const [whole = ''] = text.split('.');
  const time = whole.length > 13 ? Number.NaN : Math.ceil(Number(text) * (whole.length > 11 ? 1 : 1000));
  if (!CALENDAR.test(whole) || Math.abs(time - now) < 366 * DAY) return time;
  throw new InputError('invalid_query', `${name} looks like a date; write it with hyphens, as in 2026-09-24`);
}

export function parsePageSize(text: string | undefined, byDefault = DEFAULT_PAGE_SIZE): number {
  const size = text ? Number(text) : byDefault;
  if (Number.isInteger(size) && size >= 1) return Math.min(size, MAX_PAGE_SIZE);
  throw new InputError('invalid_query', `limit must be a whole number from 1 to ${MAX_PAGE_SIZE}`);
}
