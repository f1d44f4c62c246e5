import { parseDuration } from '../contract/duration.ts';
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
  const state = RUN_STATES.find((known) => known === given.state);
  if (given.state && !state) throw new InputError('invalid_query', `state must be one of ${RUN_STATES.join(', ')}`);
  const [workflowId, device, sourceRef] = (['workflowId', 'device', 'sourceRef'] as const).map((name) => {
    if (Buffer.byteLength(given[name] ?? '') <= LIMITS.idBytes) return given[name] || undefined;
    throw new InputError('invalid_query', `${name} is longer than the limit of ${LIMITS.idBytes} bytes`);
  });
  const [since, until, endedSince] = (['since', 'until', 'endedSince'] as const).map((name) =>
    given[name] ? parseTime(name, given[name], now) : undefined,
  );
  return { state, workflowId, key: given.key || undefined, device, sourceRef, since, until, endedSince };
}

/** The time that the filter `name` gives, in Unix milliseconds. */
export function parseTime(name: string, text: string, now: number): number {
  // A query string turns an offset's unescaped + into a space.
  const iso = text.includes('T') ? text.replace(/ (\d\d:?\d\d)$/, '+$1') : text;
  const time = /^\d{1,13}$/.test(text)
    ? Number(text) * (text.length > 11 ? 1 : 1000)
    : (parseIsoTime(iso) ?? now - (parseDuration(text) ?? Number.NaN));
  if (Number.isFinite(time)) return Math.min(time, 9_999_999_999_999);
  throw new InputError('invalid_query', `${name} must be an ISO 8601 time, Unix seconds, or an age such as 15m`);
}

export function parsePageSize(text: string | undefined, byDefault = DEFAULT_PAGE_SIZE): number {
  const size = text ? Number(text) : byDefault;
  if (Number.isInteger(size) && size >= 1) return Math.min(size, MAX_PAGE_SIZE);
  throw new InputError('invalid_query', `limit must be a whole number from 1 to ${MAX_PAGE_SIZE}`);
}
