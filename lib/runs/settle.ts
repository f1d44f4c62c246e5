import { newNonce } from '../contract/identities.ts';
import type { Backend } from '../runtime/runtime.ts';
import { folderOf, inlineBytesPerStage } from '../store/documents.ts';
import { yieldToRivals } from '../store/runs.ts';
import {
  type Actor,
  type Failure,
  hasEnded,
  isOpen,
  type OpenStage,
  type Outcome,
  type Resolution,
  type Run,
  stageOf,
} from '../workflow/run.ts';
import { conclude, endStage, endsWithoutEngine, markRouted, withStage } from '../workflow/transitions.ts';
import { reportChanges } from './report.ts';

/** An outcome whose result is still text, and not yet a stored document. */
export type Answer = Failure | (Omit<Resolution, 'result'> & { readonly text: string });

export interface Settlement {
  /** The run as last seen. */
  readonly run: Run;
  /** Whether this answer became the stage's outcome. */
  readonly won: boolean;
}

/**
 * The first outcome wins: one conditional write stores it and makes the run due. With `round`, the answer counts
 * only for that dispatch, and not for a manual retry since.
 */
export async function settleStage(
  backend: Backend,
  seen: Run,
  { operation, round }: { operation: string; round?: number },
  answer: Answer,
): Promise<Settlement> {
  const nonce = newNonce();
  let outcome: Outcome | undefined;
  let run = seen;
  for (let tries = 1; ; await yieldToRivals(tries++)) {
    const stage = stageOf(run, operation);
    if (!stage || !isOpen(stage) || (round ?? stage.dispatch.round) !== stage.dispatch.round) {
      // The SDK repeats a write whose answer was lost, and then reports the repeat's failed condition.
      const won = stage !== undefined && hasEnded(stage) && stage.by === nonce;
      if (won) reportChanges(backend, seen, run, nonce);
      return { run, won };
    }
    outcome ??= await keep(backend, run, answer);
    const written = await write(backend, run, stage, outcome, { now: Date.now(), nonce });
    if (written) {
      reportChanges(backend, run, written, nonce);
      return { run: written, won: true };
    }
    const current = await backend.runs.get(run);
    if (!current) return { run, won: false };
    run = current;
  }
}

async function keep({ documents }: Backend, run: Run, answer: Answer): Promise<Outcome> {
  if (answer.state !== 'resolved') return answer;
  const { text, ...resolution } = answer;
  return { ...resolution, result: await documents.keep(folderOf(run), text, inlineBytesPerStage(run)) };
}

function write(
  { runs }: Backend,
  run: Run,
  stage: OpenStage,
  outcome: Outcome,
  actor: Actor,
): Promise<Run | undefined> {
  const ended = endStage(stage, outcome, actor);
  const settled = withStage(run, ended);
  // The last outcome of a run with nothing to route ends it at once, which saves a message, a read and a write.
  if (endsWithoutEngine(settled)) return runs.commit(run, conclude(markRouted(settled), actor.now));
  // Only beside other open stages is the write narrowed to its own, and the item read back to see what they did.
  return settled.stages.some(isOpen) ? runs.commitStage(run, ended) : runs.commit(run, settled);
}
