import { InputError } from '../contract/errors.ts';
import { quote } from '../contract/text.ts';
import { parsePageSize } from '../runs/filter.ts';
import type { Request } from './http.ts';

/** A request's parameters. A misspelt filter would match everything, so it is refused. */
export function readQuery<Name extends string>(
  { query }: Request,
  names: readonly Name[],
): Partial<Record<Name, string>> {
  const unknown = [...query.keys()].find((name) => !names.includes(name as Name));
  if (unknown === undefined) return Object.fromEntries(query) as Partial<Record<Name, string>>;
  throw new InputError('invalid_query', `${quote(unknown)} is not a parameter of this route; use ${names.join(', ')}`);
}

/** The filters and the page of a listing. */
export function readListing<Name extends string>(
  request: Request,
  filters: readonly Name[],
  defaultLimit?: number,
): { given: Partial<Record<Name, string>>; page: { limit: number; cursor?: string } } {
  const given = readQuery(request, [...filters, 'limit', 'cursor']);
  return { given, page: { limit: parsePageSize(given.limit, defaultLimit), cursor: given.cursor || undefined } };
}

/** The key of the recording that a request is about. */
export function recordingIn({ query }: Request): string {
  const key = query.get('key');
  if (key) return key;
  throw new InputError('invalid_query', "key is missing; add ?key= and the recording's key, percent-encoded");
}
