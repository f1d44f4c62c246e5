import { parseEnv } from 'node:util';
import { UsageError } from '../contract/errors.ts';

/** One entry, with its value in quotes or bare, a comment, or an empty line. */
const WHOLE_LINE =
  /[ \t]*(?:[^\s#=][^\n#=]*=[ \t]*(?:(?:"[^"]*"|'[^']*'|`[^`]*`)[ \t]*|[^\s"'`#][^\n#]*)?)?(?:(?<![^\s])#.*)?(?:\n|$)/gy;

/** `NAME=value` lines. Node's parser drops what it does not understand, which would store a part of a secret. */
export function parseEnvFile(written: string, source: string): NodeJS.Dict<string> {
  const text = written.replace(/\r\n?/g, '\n');
  const values = parseEnv(text);
  const understood = text.match(WHOLE_LINE)?.join('') ?? '';
  if (understood === text || Object.keys(values).length === 0) return values;
  throw new UsageError(
    'usage',
    `line ${understood.split('\n').length} of ${source} is not NAME=value; put a value with a #, a quote or several lines in quotes`,
  );
}
