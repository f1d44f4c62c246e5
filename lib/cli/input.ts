import { createReadStream } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { CommandError, InputError } from '../contract/errors.ts';
import { formatBytes } from '../contract/limits.ts';
import { decodeText } from '../contract/text.ts';
import { terminal } from './terminal.ts';

const CAUSES: Record<string, string> = { ENOENT: 'does not exist', EISDIR: 'is a folder', EACCES: 'may not be read' };

/** The text of a file, or of standard input for `-`. */
export async function readInput(file: string, maxBytes: number): Promise<string> {
  const name = file === '-' ? 'standard input' : file;
  const tooLarge = (): InputError =>
    new InputError('too_large', `${name} is over the limit of ${formatBytes(maxBytes)}`);
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of file === '-' ? terminal().stdin : createReadStream(file)) {
      bytes += chunk.length;
      // UTF-16 takes up to twice the room, and a byte-order mark.
      if (bytes > 2 * maxBytes + 2) throw tooLarge();
      chunks.push(chunk);
    }
  } catch (error) {
    throw explained(error, name);
  }
  const text = decodeText(Buffer.concat(chunks), name);
  if (Buffer.byteLength(text) > maxBytes) throw tooLarge();
  return text;
}

/** The size of a file that can be read. */
export async function sizeOfFile(file: string): Promise<number> {
  const stats = await access(file, constants.R_OK)
    .then(() => stat(file))
    .catch((error: unknown) => Promise.reject(explained(error, file)));
  if (!stats.isFile()) throw new CommandError('unreadable', `${file} is not a file`);
  return stats.size;
}

function explained(error: unknown, name: string): unknown {
  const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''];
  return cause ? new CommandError('unreadable', `${name} ${cause}`) : error;
}
