import type { Failure, Outcome, Resolved, Run } from '../workflow/run.ts';
import { openStageAt, type StageAddress, settle } from '../workflow/transitions.ts';
import type { Backend } from './backend.ts';
import { folderOf, inlineBytesPerStage } from './documents.ts';
import { type Transition, type Update, updateRun } from './update.ts';

/** An outcome whose result is still text, and not yet a stored document. */
export type NewOutcome = Failure | (Omit<Resolved, 'result'> & { readonly text: string });

/** The first outcome wins: one conditional write stores it and makes the run due. `written` means that this one did. */
export function settleStage(backend: Backend, seen: Run, address: StageAddress, outcome: NewOutcome): Promise<Update> {
  return updateRun(backend, seen, settling(backend, address, outcome));
}

/** The transition that gives a stage its outcome. A large result is stored first, and only once. */
export function settling(backend: Backend, address: StageAddress, outcome: NewOutcome): Transition {
  let stored: Outcome | undefined;
  return async (run, actor) => {
    if (!openStageAt(run, address)) return run;
    stored ??= await store(backend, run, outcome);
    return settle(run, address, stored, actor);
  };
}

async function store({ documents }: Backend, run: Run, outcome: NewOutcome): Promise<Outcome> {
  if (outcome.state !== 'resolved') return outcome;
  const { text, ...resolved } = outcome;
  return { ...resolved, result: await documents.keep(folderOf(run), text, inlineBytesPerStage(run)) };
}
