// Splits an object's key by a pattern. A regular expression gives one split, and a key that names its tenant must be
// known to have no other. The work is the pattern's parts times the key's length, with no backtracking.

export type Part =
  | { readonly kind: 'literal'; readonly text: string }
  /** A placeholder for an id: some text within one step of the path. */
  | { readonly kind: 'name'; readonly name: string }
  /** `*`, `**`, and `**` as whole steps with their slashes. */
  | { readonly kind: 'step' | 'any' | 'steps' }
  | { readonly kind: 'digits' | 'timestamp' }
  | { readonly kind: 'time'; readonly format: string };

/** Where each part starts in the key, and then where the last one ends. */
export type Split = readonly number[];

export const TIME_FIELD = /YYYY|MM|DD|HH|mm|ss/g;

const FIELD_DIGITS: Record<string, string> = {
  YYYY: '(?:19|2\\d)\\d\\d',
  MM: '(?:0[1-9]|1[0-2])',
  DD: '(?:0[1-9]|[12]\\d|3[01])',
  HH: '(?:[01]\\d|2[0-3])',
  mm: '[0-5]\\d',
  ss: '[0-5]\\d',
};

/** Seconds, milliseconds, microseconds and nanoseconds. */
const TIMESTAMP_LENGTHS = [9, 10, 11, 12, 13, 16, 19];

/** Lists the positions, in rising order, at which a part that starts at `start` can end. */
type Ends = (start: number) => number[];

/** The earliest and the latest split, between which every other lies. Nothing if the key does not fit. */
export function splitsOf(parts: readonly Part[], key: string): { first: Split; last: Split } | undefined {
  // For each part, the positions from which it and all later parts fit the rest of the key.
  const fitting: Uint8Array[] = [Uint8Array.from({ length: key.length + 1 }, (_, at) => Number(at === key.length))];
  for (let index = parts.length - 1; index >= 0; index--) {
    const starts = startsOf(parts, index, key, fitting[0] as Uint8Array);
    if (!starts.includes(1)) return undefined;
    fitting.unshift(starts);
  }
  if (!fitting[0]?.[0]) return undefined;

  const walk = (pick: 'find' | 'findLast'): Split => {
    const split = [0];
    for (const index of parts.keys()) {
      split.push(endsOf(parts, index, key)(split[index] ?? 0)[pick]((end) => fitting[index + 1]?.[end]) ?? 0);
    }
    return split;
  };
  return { first: walk('find'), last: walk('findLast') };
}

function startsOf(parts: readonly Part[], index: number, key: string, next: Uint8Array): Uint8Array {
  const { kind } = parts[index] as Part;
  const starts = new Uint8Array(next.length);
  if (kind === 'literal' || kind === 'time' || kind === 'timestamp') {
    const ends = endsOf(parts, index, key);
    return starts.map((_, at) => Number(ends(at).some((end) => next[end])));
  }
  // Whether the part can take the character here, and perhaps more, and then end.
  let goesOn = false;
  for (let at = key.length; at >= 0; at--) {
    goesOn = takes(kind, key[at]) && (goesOn || (next[at + 1] === 1 && endsWith(kind, key[at])));
    starts[at] = Number(goesOn || (mayBeEmpty(kind) && next[at] === 1));
  }
  return starts;
}

function endsOf(parts: readonly Part[], index: number, key: string): Ends {
  const part = parts[index] as Part;
  if (part.kind === 'literal') return (start) => (key.startsWith(part.text, start) ? [start + part.text.length] : []);
  if (part.kind === 'time') {
    const escaped = part.format.replace(/[\\^$.|?*+()[\]]/g, '\\$&');
    const fits = new RegExp(`^${escaped.replace(TIME_FIELD, (field) => FIELD_DIGITS[field] ?? '')}$`);
    return (start) => (fits.test(key.slice(start, start + part.format.length)) ? [start + part.format.length] : []);
  }
  if (part.kind === 'timestamp') {
    // A wildcard beside it takes none of its digits: part of a longer number is no time.
    const cuts = (neighbour: Part | undefined, character: string | undefined): boolean =>
      neighbour?.kind !== 'literal' && takes('digits', character);
    return (start) =>
      TIMESTAMP_LENGTHS.map((length) => start + length).filter(
        (end) =>
          end <= key.length &&
          !cuts(parts[index - 1], key[start - 1]) &&
          !cuts(parts[index + 1], key[end]) &&
          /^\d+$/.test(key.slice(start, end)),
      );
  }
  return (start) => {
    const ends = mayBeEmpty(part.kind) ? [start] : [];
    for (let at = start; takes(part.kind, key[at]); at++) if (endsWith(part.kind, key[at])) ends.push(at + 1);
    return ends;
  };
}

function takes(kind: Part['kind'], character: string | undefined): boolean {
  if (character === undefined) return false;
  if (kind === 'digits') return character >= '0' && character <= '9';
  return kind === 'any' || kind === 'steps' || character !== '/';
}

function endsWith(kind: Part['kind'], character: string | undefined): boolean {
  return kind !== 'steps' || character === '/';
}

function mayBeEmpty(kind: Part['kind']): boolean {
  return kind === 'step' || kind === 'any' || kind === 'steps';
}
