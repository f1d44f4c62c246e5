import { bindingFor } from '../config/bindings.ts';
import type { RuntimeConfig } from '../config/config.ts';
import { MINUTE } from '../contract/duration.ts';
import type { RunAddress } from '../contract/messages.ts';
import type { DeliveryStores } from '../delivery/backend.ts';
import { fileDestinationId } from '../destinations/directory.ts';
import { storedDestinationId } from '../destinations/store.ts';
import { ownersFor } from '../destinations/stored.ts';
import type { ErasedRun } from '../media/erasures.ts';
import type { MediaStores } from '../media/markers.ts';
import type { Extent } from '../media/removal.ts';
import { pauseAfterConflict } from '../platform/conflicts.ts';
import { inTurns } from '../platform/turns.ts';
import { type Purges, SETTLE } from '../tenants/purges.ts';
import type { Usage } from '../tenants/usage.ts';
import { handedOffAt, type RunHead } from '../workflow/run.ts';
import { type CameraBackend, forgetClip, wakeNextClips } from './forget-camera.ts';

// An erasure is stored before anything is deleted, and then made in passes. The first runs at once. The sweeper makes
// the others, which finish an interrupted pass and take what work that was under way has written since.

/** A command has no `config`, and leaves what needs one to the sweeper. */
export type ErasureStores = DeliveryStores &
  MediaStores &
  CameraBackend & { readonly purges: Purges; readonly usage: Usage; readonly config?: RuntimeConfig };

export interface Erased {
  readonly runs: number;
  readonly blocks: number;
}

/** No Lambda invocation that began before an erasure is alive this long after it. */
const LAST_PASS_AFTER = 16 * MINUTE;
const AT_ONCE = 5;

/** Stores the erasure of what a recording has now, or of what one replay added to it. From then on it will be done. */
export async function beginErasure({ erasures }: ErasureStores, wanted: Omit<Extent, 'at'>): Promise<Extent> {
  const extent = { ...wanted, at: Date.now() };
  await erasures.schedule(extent, extent.at + SETTLE);
  return extent;
}

/** Makes the passes that are due, each twice as long after its erasure as the one before. */
export async function continueErasures(stores: ErasureStores, now: number, hasTime: () => boolean): Promise<void> {
  for await (const extents of stores.erasures.due(now)) {
    const pass = async (extent: Extent): Promise<void> => {
      if (!hasTime()) return;
      const { runs, blocks } = await erasePass(stores, extent, hasTime);
      if (!hasTime()) return;
      const [age, isQuiet] = [now - extent.at, runs + blocks === 0];
      if (isQuiet && age >= LAST_PASS_AFTER) return stores.erasures.finish(extent);
      await stores.erasures.schedule(extent, now + (isQuiet ? Math.min(age, LAST_PASS_AFTER - age) : SETTLE));
    };
    await inTurns(AT_ONCE, extents, pass);
    if (!hasTime()) return;
  }
}

/** Runs go first, so that nothing more is dispatched or accepted. */
export async function erasePass(stores: ErasureStores, extent: Extent, hasTime = (): boolean => true): Promise<Erased> {
  const { tenant, recording, replay, at } = extent;
  if (replay === undefined) await stores.purges.record({ ...tenant, subject: recording }, at);
  const listed = (await stores.runIndex.ofRecording(recording)).filter((run) => isWithin(extent, run));
  const erased = await inTurns(AT_ONCE, listed, async (run) => hasTime() && eraseRun(stores, extent, run));
  const noted = await stores.erasures.runsOf(extent);
  await inTurns(
    AT_ONCE,
    noted,
    async (run) => hasTime() && stores.documents.purge({ tenant, ...run }, run.startedAt + 1),
  );
  await forgetFailures(stores, extent, noted);
  return { runs: erased.filter(Boolean).length, blocks: await stores.removal.erase(extent, hasTime) };
}

/** A destination's health keeps its latest errors, in which an endpoint may have quoted the invocation. */
async function forgetFailures({ config, states }: ErasureStores, { tenant }: Extent, runs: ErasedRun[]): Promise<void> {
  const destinationsOf = ({ workflowId: id }: ErasedRun, operation: string): string[] => {
    const binding = config && bindingFor(config, { tenant, workflow: { id, name: '' } }, operation);
    if (binding?.destination !== undefined) return [fileDestinationId(binding.destination)];
    return binding ? ownersFor(tenant).map((owner) => storedDestinationId({ tenant: owner, operation })) : [];
  };
  const ids = new Set(runs.flatMap((run) => run.operations.flatMap((operation) => destinationsOf(run, operation))));
  const runIds = runs.map(({ runId }) => runId);
  for (const id of ids) await states.forget(id, runIds);
}

function isWithin({ at, replay }: Extent, run: RunHead): boolean {
  return handedOffAt(run) <= at && (replay === undefined || replay === run.replay?.label);
}

/** Deletes a run as it stands, with the events that it owes. False if it was gone already. */
async function eraseRun(stores: ErasureStores, extent: Extent, address: RunAddress): Promise<boolean> {
  for (let tries = 0; ; await pauseAfterConflict(tries++)) {
    const run = await stores.runs.get(address);
    if (!run || !isWithin(extent, run)) return tries > 0;
    if (tries === 0) {
      const { runId, startedAt, workflow, stages } = run;
      const forwarded = stages.filter((stage) => 'dispatch' in stage && stage.dispatch.mode !== 'internal');
      const operations = forwarded.map(({ operation }) => operation);
      await stores.erasures.addRun(extent, { runId, startedAt, workflowId: workflow.id, operations });
      // An internal stage's reply echoes the run, and must not keep it among the dead letters.
      await stores.purges.record({ ...run.tenant, subject: run.runId }, extent.at);
    }
    for (const { held } of run.stages) if (held) await stores.backlog.remove(held.destination.id, held.row);
    await forgetClip(stores, run);
    await stores.setbacks.erase(run);
    await stores.usage.keep(run);
    await stores.runs.remove(run);
    await wakeNextClips(stores, run);
  }
}
