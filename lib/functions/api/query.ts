import type { Request } from '../../api/http.ts';
import { InputError } from '../../contract/errors.ts';
import { quote } from '../../contract/text.ts';
import { parsePageSize } from '../../runs/filter.ts';

/** The filters and the page of a listing. A misspelt filter would match everything, so it is refused. */
export function readListing<Name extends string>(
  { query }: Request,
  filters: readonly Name[],
  defaultLimit?: number,
): { given: Partial<Record<Name, string>>; page: { limit: number; cursor?: string } } {
  const known: string[] = [...filters, 'limit', 'cursor'];
  const unknown = [...query.keys()].find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new InputError(
      'invalid_query',
      `${quote(unknown)} is not a parameter of this route; use ${known.join(', ')}`,
    );
  }
  return {
    given: Object.fromEntries(query) as Partial<Record<Name, string>>,
    page: { limit: parsePageSize(query.get('limit'), defaultLimit), cursor: query.get('cursor') || undefined },
  };
}
