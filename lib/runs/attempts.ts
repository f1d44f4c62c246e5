import type { Backend } from '../runtime/runtime.ts';
import { type Documents, folderOf, inlineBytesPerStage } from '../store/documents.ts';
import { indexOf, yieldToRivals } from '../store/runs.ts';
import type { Attempt, Run } from '../workflow/run.ts';

/** Ten manual retries of the longest policy. */
const MAX_ATTEMPTS_KEPT = 1010;

export async function readAttempts(documents: Documents, run: Run, operation: string): Promise<Attempt[]> {
  const document = run.attempts[indexOf(run, operation)];
  return document === undefined ? [] : JSON.parse(await documents.read(document));
}

/** Adds an attempt to the run's record, also when the stage has ended meanwhile. */
export async function recordAttempt(
  { documents, runs }: Backend,
  seen: Run,
  operation: string,
  attempt: Attempt,
): Promise<Run> {
  let run = seen;
  for (let tries = 1; ; await yieldToRivals(tries++)) {
    const attempts = await readAttempts(documents, run, operation);
    if (attempts.some((recorded) => JSON.stringify(recorded) === JSON.stringify(attempt))) return run;
    const text = JSON.stringify([...attempts, attempt].slice(-MAX_ATTEMPTS_KEPT));
    const written = await runs.commitAttempts(
      run,
      operation,
      await documents.keep(folderOf(run), text, inlineBytesPerStage(run)),
    );
    if (written) return written;
    const current = await runs.get(run);
    if (current?.startedAt !== run.startedAt) return run;
    run = current;
  }
}
