import { messageOf } from '../contract/errors.ts';
import { printable } from '../contract/text.ts';
import { ConfigError } from '../input/findings.ts';
import { note, paint } from './output.ts';
import { terminal } from './terminal.ts';

export function noteFailure(error: unknown): void {
  note(
    error instanceof ConfigError
      ? error.message
      : `${paint('red', 'error:', terminal().stderr)} ${printable(messageOf(error))}`,
  );
  if (process.env.STAGEWIRE_DEBUG) console.error(error);
}
