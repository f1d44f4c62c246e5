import { modeFor, queueFor } from '../config/bindings.ts';
import type { Binding } from '../config/config.ts';
import { StageFailure } from '../contract/errors.ts';
import type { Listing } from '../destinations/listing.ts';
import { attemptsOf } from '../runs/attempts.ts';
import type { Backend } from '../runs/backend.ts';
import { settleStage } from '../runs/settle.ts';
import { updateRun } from '../runs/update.ts';
import { isOverdue } from '../workflow/routing.ts';
import type { Attempt, OpenStage, Run } from '../workflow/run.ts';
import type { StageAddress } from '../workflow/transitions.ts';
import { amendDispatch, openStageAt, redispatch } from '../workflow/transitions.ts';
import type { DeliveryBackend } from './backend.ts';
import { finishDelivery } from './record.ts';
import { destinationOf } from './targets.ts';

/** An open stage that is yet to be delivered, with all that was looked up for it. */
export interface Job {
  readonly run: Run;
  readonly stage: OpenStage;
  readonly address: { readonly operation: string; readonly round: number };
  /** Those of this dispatch. */
  readonly attempts: readonly Attempt[];
  readonly binding: Binding;
  readonly listing: Listing;
}

/** The stage at this address, unless it has ended or is past its deadline. */
export function liveStage(run: Run | undefined, address: StageAddress): OpenStage | undefined {
  const stage = run && openStageAt(run, address);
  return stage && !isOverdue(stage, Date.now()) ? stage : undefined;
}

/** Runs `work`. If that finds that the stage can never be delivered, the stage fails with the reason. */
export async function orFail<T>(
  backend: Backend,
  run: Run,
  stage: OpenStage,
  work: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof StageFailure)) throw error;
    const address = { operation: stage.operation, round: stage.dispatch.round };
    await settleStage(backend, run, address, { state: 'failed', reason: error.message });
    return undefined;
  }
}

/** Nothing if the stage has been delivered. The stored attempts say so, and no message or row does. */
export function jobOf(backend: DeliveryBackend, run: Run, stage: OpenStage): Promise<Job | undefined> {
  return orFail(backend, run, stage, async () => {
    const address = { operation: stage.operation, round: stage.dispatch.round };
    const attempts = await attemptsOf(backend.documents, run, stage);
    if (!awaitsDelivery(attempts)) {
      // Version 0.1.0 wrote the outcome apart from the last attempt, and may have died between the two.
      await updateRun(backend, run, (current, actor) => finishDelivery(backend, current, address, attempts, actor));
      return undefined;
    }
    if (modeFor(backend.config, run, stage.operation) === 'internal' && queueFor(backend.config, stage.operation)) {
      // A deployment has put an internal stage in its binding's place.
      await updateRun(backend, run, (current, actor) => redispatch(current, address, { mode: 'internal' }, actor));
      return undefined;
    }
    const { binding, listing } = await destinationOf(backend, run, stage);
    if (stage.dispatch.mode === 'callback' || stage.dispatch.mode === 'delivered') {
      return { run, stage, address, attempts, binding, listing };
    }
    // It was dispatched before its binding was deployed, and takes that binding's mode.
    const update = await updateRun(backend, run, (current) =>
      amendDispatch(current, address, { mode: binding.completionMode }),
    );
    const amended = update.status === 'written' ? liveStage(update.run, address) : undefined;
    return amended && jobOf(backend, update.run, amended);
  });
}

export function awaitsDelivery(attempts: readonly Attempt[]): boolean {
  return (attempts.at(-1)?.outcome ?? 'retrying') === 'retrying';
}
