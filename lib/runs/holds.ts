import { isHolding } from '../destinations/admission.ts';
import { isPulled } from '../destinations/backlog.ts';
import type { Listing } from '../destinations/directory.ts';
import { readStored } from '../destinations/stored.ts';
import type { Stores } from '../store/stores.ts';
import { type Hold, type HoldCause, isOpen, type Run, type Stage } from '../workflow/run.ts';

/**
 * A run to show, and not to store. A stage records why it was first held, and is not written again when its destination
 * goes down, is paused or comes back, so this gives each held stage the cause that applies now.
 * Without the file's `listings`, a destination of the file is only checked for a pause.
 */
export async function withCurrentHolds(stores: Stores, run: Run, listings: readonly Listing[] = []): Promise<Run> {
  const current = async (stage: Stage): Promise<Stage> =>
    isOpen(stage) && stage.held
      ? { ...stage, held: { ...stage.held, cause: await currentCause(stores, listings, stage.held) } }
      : stage;
  return { ...run, stages: await Promise.all(run.stages.map(current)) };
}

async function currentCause(
  { destinations, states }: Stores,
  listings: readonly Listing[],
  hold: Hold,
): Promise<HoldCause> {
  const { id } = hold.destination;
  const state = await states.get(id);
  if (state.pausedAt !== undefined) return 'paused';
  const wasStopped = hold.cause === 'down' || hold.cause === 'paused';
  if (state.downAt === undefined && !wasStopped) return hold.cause;

  const listing = listings.find((each) => each.id === id) ?? (await readStored(destinations, [id]))[0]?.listing;
  if (!listing) return hold.cause;
  if (isPulled(listing)) return 'pull';
  if (isHolding(listing, state)) return 'down';
  return wasStopped ? 'turn' : hold.cause;
}
