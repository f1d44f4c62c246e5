import { isHolding } from '../../destinations/admission.ts';
import { readStored } from '../../destinations/stored.ts';
import { type Hold, type HoldCause, isOpen, type Run, type Stage } from '../../workflow/run.ts';
import type { ApiRuntime } from './router.ts';

/**
 * A run to show, and not to store. A stage records why it was first held, and is not written again when its destination
 * goes down, is paused or comes back, so this gives each held stage the cause that applies now.
 */
export async function withCurrentHolds(runtime: ApiRuntime, run: Run): Promise<Run> {
  const current = async (stage: Stage): Promise<Stage> =>
    isOpen(stage) && stage.held
      ? { ...stage, held: { ...stage.held, cause: await currentCause(runtime, stage.held) } }
      : stage;
  return { ...run, stages: await Promise.all(run.stages.map(current)) };
}

async function currentCause({ config, destinations, states }: ApiRuntime, hold: Hold): Promise<HoldCause> {
  const { id } = hold.destination;
  const state = await states.get(id);
  if (state.pausedAt !== undefined) return 'paused';
  const wasStopped = hold.cause === 'down' || hold.cause === 'paused';
  if (state.downAt === undefined && !wasStopped) return hold.cause;

  const listing = config.listings.find((each) => each.id === id) ?? (await readStored(destinations, [id]))[0]?.listing;
  if (!listing) return hold.cause;
  if (listing.provider === 'pull') return 'pull';
  if (isHolding(listing, state)) return 'down';
  return wasStopped ? 'turn' : hold.cause;
}
