import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isNamed } from '../contract/errors.ts';
import type { Received } from '../platform/batch.ts';
import { PREFIXES } from '../platform/layout.ts';
import type { Objects } from '../platform/s3.ts';
import { variable } from '../platform/variables.ts';
import { PermanentError } from './output.ts';
import { reasonOf } from './reason.ts';

// A function that crashes sends no reply, and its message comes back. So does one that was throttled, whose handler
// never ran. To tell them apart, a message that has come back counts the starts that did not reach their end.

const MAX_CRASHES = 3;

/** The ids of the messages that are being worked on. */
const working = new Set<string>();
let isWatching = false;

/** The temporary folder outlives a crash, and the message often returns to the same instance. */
function noteOf(id: string): string {
  return join(tmpdir(), `stagewire-crash-${id}`);
}

function watch(): void {
  isWatching = true;
  const note = (cause: string): void => {
    for (const id of working) writeFileSync(noteOf(id), cause);
    working.clear();
  };
  process.on('uncaughtExceptionMonitor', (error) => note(`an error that nothing caught: ${reasonOf(error)}`));
  process.on('exit', (code) => note(`its process exited with code ${code}`));
}

function takeNote(id: string): string | undefined {
  try {
    const cause = readFileSync(noteOf(id), 'utf8');
    rmSync(noteOf(id));
    return cause;
  } catch {
    return undefined;
  }
}

/** Readies one try at a message. What it returns runs the work, or throws a PermanentError if that keeps crashing. */
export async function guardAgainstCrashes(
  objects: Objects,
  { id, queue, receives }: Received,
): Promise<<T>(work: () => Promise<T>) => Promise<T>> {
  const [bucket, key] = [variable('documentsBucket'), `${PREFIXES.messages}${queue}/${id}.crashes`];
  const read = (): Promise<string> =>
    objects.get(bucket, key).catch((error) => {
      // A role that cannot list a bucket is denied what is not there.
      if (isNamed(error, 'NoSuchKey', 'AccessDenied')) return '{}';
      throw error;
    });
  const { crashes = 0, cause: known }: { crashes?: number; cause?: string } =
    receives > 1 ? JSON.parse(await read()) : {};
  const cause = receives > 1 ? (takeNote(id) ?? known) : undefined;
  const record = async (count: number): Promise<void> => {
    if (receives > 1) await objects.put(bucket, key, JSON.stringify({ crashes: count, cause }));
  };
  if (crashes < MAX_CRASHES) await record(crashes + 1);
  if (!isWatching) watch();

  return async (work) => {
    if (crashes >= MAX_CRASHES) {
      const why =
        cause ?? "it may have run out of memory, or blocked past its handlerTimeout; the function's log says which";
      throw new PermanentError(`the handler keeps crashing: ${why}`);
    }
    working.add(id);
    try {
      return await work();
    } finally {
      working.delete(id);
      // If this fails and the reply does too, one start is counted that was no crash.
      await record(crashes).catch(() => undefined);
    }
  };
}
