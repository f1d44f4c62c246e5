import { Refusal } from '../contract/errors.ts';
import { quote } from '../contract/text.ts';
import { hasExpired, type Run, stageOf } from '../workflow/run.ts';
import { cancel, retry } from '../workflow/transitions.ts';
import type { Backend } from './backend.ts';
import { updateRun } from './update.ts';

// What an operator does to a run, through the API or the command line.

/** Cancels a running run. Cancelling it again changes nothing; any other ended run is refused. */
export async function cancelRun(backend: Backend, seen: Run): Promise<Run> {
  const { run, status } = await updateRun(backend, seen, cancel);
  if (status === 'gone') throw expired();
  if (run.state === 'cancelled') return run;
  throw new Refusal('run_ended', `the run is already ${run.state}; nothing is left to cancel`);
}

export async function retryStage(backend: Backend, seen: Run, operation: string): Promise<Run> {
  const { run, status } = await updateRun(backend, seen, (current, actor) => retry(current, operation, actor));
  if (status === 'written') return run;
  if (status === 'gone' || hasExpired(run, Date.now())) throw expired();
  const cause =
    run.state === 'cancelled'
      ? 'the run was cancelled'
      : `it is ${stageOf(run, operation)?.state ?? 'not a stage of this run'}`;
  throw new Refusal(
    'not_retryable',
    `${quote(operation)} cannot be retried: ${cause}; only a stage that failed, timed out or had no destination can`,
  );
}

function expired(): Refusal {
  return new Refusal('run_not_found', 'the run has expired');
}
