import type { Attempt, EndedStage, OpenStage, Run } from '../workflow/run.ts';
import { type Documents, folderOf, inlineBytesPerStage } from './documents.ts';
import { indexOf } from './store.ts';

/** Ten manual retries of the longest policy. */
const MAX_ATTEMPTS_KEPT = 1010;
/** An outage can bring any number of probes and 429s. */
const MAX_FREE_KEPT = 10;

export async function readAttempts(documents: Documents, run: Run, operation: string): Promise<Attempt[]> {
  const document = run.attempts[indexOf(run, operation)];
  return document === undefined ? [] : JSON.parse(await documents.read(document));
}

/** The attempts that count for the stage's latest dispatch. */
export async function attemptsOf(
  documents: Documents,
  run: Run,
  { operation, dispatch }: OpenStage | EndedStage,
): Promise<Attempt[]> {
  return (await readAttempts(documents, run, operation)).filter(({ round, free }) => round === dispatch.round && !free);
}

/** Whether the stage's latest dispatch is with a worker. */
export async function isDelivered(documents: Documents, run: Run, stage: OpenStage): Promise<boolean> {
  return (await attemptsOf(documents, run, stage)).at(-1)?.outcome === 'delivered';
}

/** The run with one more attempt on record, also when the stage has ended meanwhile. */
export async function withAttempt(documents: Documents, run: Run, operation: string, attempt: Attempt): Promise<Run> {
  const attempts = await readAttempts(documents, run, operation);
  if (attempts.some((recorded) => JSON.stringify(recorded) === JSON.stringify(attempt))) return run;
  const all = [...attempts, attempt];
  const dropped = new Set(all.filter(({ free }) => free).slice(0, -MAX_FREE_KEPT));
  const text = JSON.stringify(all.filter((each) => !dropped.has(each)).slice(-MAX_ATTEMPTS_KEPT));
  const document = await documents.keep(folderOf(run), text, inlineBytesPerStage(run));
  const own = indexOf(run, operation);
  return { ...run, attempts: run.stages.map((_, index) => (index === own ? document : run.attempts[index])) };
}

/** How many of a dispatch's attempts have spent one of its retries. */
export function failuresIn(attempts: readonly Attempt[]): number {
  return attempts.filter(({ outcome }) => outcome !== 'delivered').length;
}
