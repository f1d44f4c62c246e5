import { InputError } from './errors.ts';

/** A cursor is the place in a listing after which its next page starts. */
export function encodeCursor(place: string): string {
  return Buffer.from(place).toString('base64url');
}

/** The place that a cursor names. Node decodes any text, so a cursor must also be what its place encodes to. */
export function decodeCursor(cursor: string, form: RegExp, prefix = ''): string {
  const place = Buffer.from(cursor, 'base64url').toString();
  if (encodeCursor(place) === cursor && form.test(place) && place.startsWith(prefix)) return place;
  throw invalidCursor();
}

export function invalidCursor(): InputError {
  return new InputError('invalid_query', 'cursor is not valid; pass the nextCursor of the previous page unchanged');
}
