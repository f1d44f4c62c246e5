import { InputError } from '../contract/errors.ts';
import { newNonce } from '../contract/identities.ts';
import { quote } from '../contract/text.ts';
import type { Backend } from '../runtime/runtime.ts';
import { runFields } from '../runtime/telemetry.ts';
import { yieldToRivals } from '../store/runs.ts';
import { type Run, stageOf } from '../workflow/run.ts';
import { cancel, retry } from '../workflow/transitions.ts';
import { reportChanges } from './report.ts';
import { wakeEngine } from './wake.ts';

// What an operator does to a run, through the API or the command line.

/** Cancels a running run. Cancelling it again changes nothing; any other ended run is refused. */
export async function cancelRun(backend: Backend, seen: Run): Promise<Run> {
  const nonce = newNonce();
  const run = await change(backend, seen, (current) => cancel(current, { now: Date.now(), nonce }));
  if (run.state !== 'cancelled')
    throw new InputError('run_ended', `the run is already ${run.state}; nothing is left to cancel`);
  reportChanges(backend, seen, run, nonce);
  await wakeEngine(backend, run);
  return run;
}

export async function retryStage(backend: Backend, seen: Run, operation: string): Promise<Run> {
  const nonce = newNonce();
  const isOurs = (run: Run): boolean => {
    const stage = stageOf(run, operation);
    return stage !== undefined && 'dispatch' in stage && stage.dispatch.by === nonce;
  };
  const run = await change(backend, seen, (current) =>
    isOurs(current) ? current : retry(current, operation, { now: Date.now(), nonce }),
  );
  if (!isOurs(run)) {
    const cause =
      run.state === 'cancelled'
        ? 'the run was cancelled'
        : `it is ${stageOf(run, operation)?.state ?? 'not a stage of this run'}`;
    throw new InputError(
      'not_retryable',
      `${quote(operation)} cannot be retried: ${cause}; only a failed or timed-out stage can`,
    );
  }
  backend.log.info('stage retried', runFields(run, operation));
  await wakeEngine(backend, run, { resend: true });
  return run;
}

async function change({ runs }: Backend, seen: Run, transition: (run: Run) => Run): Promise<Run> {
  let run = seen;
  for (let tries = 1; ; await yieldToRivals(tries++)) {
    const next = transition(run);
    const written = next === run ? run : await runs.commit(run, next);
    if (written) return written;
    const current = await runs.get(run);
    if (!current) throw new InputError('run_not_found', 'the run has expired');
    run = current;
  }
}
