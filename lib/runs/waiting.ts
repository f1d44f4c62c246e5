import type { Row } from '../store/backlog.ts';
import type { Stores } from '../store/stores.ts';
import { isOverdue } from '../workflow/routing.ts';
import type { Attempt, OpenStage, Run } from '../workflow/run.ts';
import { openStageAt } from '../workflow/transitions.ts';
import { attemptsOf } from './attempts.ts';

export interface WaitingStage {
  readonly run: Run;
  readonly stage: OpenStage;
  readonly attempts: readonly Attempt[];
}

/** The stage that a backlog's row stands for. Nothing if the row is stale: the stage has ended, or was attempted since. */
export async function stageOfRow({ runs, documents }: Stores, row: Row): Promise<WaitingStage | undefined> {
  const run = await runs.get(row);
  const stage = run && openStageAt(run, row);
  if (!stage || isOverdue(stage, Date.now())) return undefined;
  const attempts = await attemptsOf(documents, run, stage);
  return attempts.length > row.attempts ? undefined : { run, stage, attempts };
}
