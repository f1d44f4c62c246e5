import { bindingFor, serviceOf } from '../config/bindings.ts';
import { SECOND } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import { pumpText } from '../contract/messages.ts';
import { isPulled } from '../destinations/providers/capabilities.ts';
import { runFields } from '../platform/telemetry.ts';
import { attemptsOf, failuresIn, withAttempt } from '../runs/attempts.ts';
import { updateRun } from '../runs/update.ts';
import type { Attempt, Hold, OpenStage, Run } from '../workflow/run.ts';
import { deadlineOf, isOpen, type Stage } from '../workflow/run.ts';
import { openStageAt, setHold } from '../workflow/transitions.ts';
import type { DeliveryBackend, DeliveryStores } from './backend.ts';
import { watch } from './health/stamps.ts';
import type { Job } from './job.ts';
import { liveStage } from './job.ts';
import { LONGEST_WAIT, nextStart } from './policy.ts';
import type { Notice } from './rosters.ts';
import type { Row } from './rows.ts';
import { isPullKey, rowKey, timeOf } from './rows.ts';
import { shareAt } from './shares.ts';
import type { DestinationState } from './state.ts';

// How a stage enters and leaves a backlog. The stage is marked as held, then its row is written, and then the pump is
// called. Whatever brought the stage here, a message or an earlier row, stays until all three are done. So whoever
// finds that again after a crash can finish the job, from the mark.

export interface Holding {
  /** The attempt that has just failed. */
  readonly failed?: Attempt;
  /** From when it may go. @default - when its back-off ends */
  readonly from?: number;
}

/** Moves a stage to its destination's backlog, or to another place there. Gives its hold, if it is still open. */
export async function hold(
  backend: DeliveryBackend,
  job: Job,
  { failed, from }: Holding = {},
): Promise<Hold | undefined> {
  const { run, stage, address, listing } = job;
  const held = holdOf({ ...job, attempts: failed ? [...job.attempts, failed] : job.attempts }, from);
  const update = await updateRun(backend, run, async (current): Promise<Run> => {
    const open = openStageAt(current, address);
    // A copy of this job may have delivered the stage, or held it anew.
    const isOvertaken =
      open &&
      (open.held?.row !== stage.held?.row ||
        (await attemptsOf(backend.documents, current, open)).length !== job.attempts.length);
    if (isOvertaken) return current;
    return setHold(
      failed ? await withAttempt(backend.documents, current, address.operation, failed) : current,
      address,
      held,
    );
  });
  const open = update.status === 'gone' ? undefined : openStageAt(update.run, address);
  if (open) await writeRow(backend, update.run, open);
  backend.log.debug('stage held', { ...runFields(run, address.operation), destination: listing.name });
  return open?.held;
}

function holdOf({ run, stage, address, attempts, binding, listing }: Job, from?: number): Hold {
  const time = from ?? attempts.at(-1)?.retryAt ?? stage.dispatch.at;
  return {
    since: stage.held?.since ?? Date.now(),
    destination: { id: listing.id, name: listing.name },
    attemptsLeft: Math.max(1, binding.maxRetries + 1 - failuresIn(attempts)),
    row: rowKey({ runId: run.runId, tenant: run.tenant, ...address }, time, isPulled(listing)),
  };
}

/**
 * Marks as held the stages that routing has just fired for workers to pull. They have no use for the forwarder, so
 * their mark is committed with their dispatch, and their row takes the place of their message.
 */
export async function holdPulled({ config, directory }: DeliveryBackend, run: Run): Promise<Run> {
  async function marked(stage: Stage): Promise<Stage> {
    const { operation } = stage;
    if (!isOpen(stage) || stage.dispatch.revision !== run.revision) return stage;
    const binding = serviceOf(config, operation)?.enabled ? bindingFor(config, run, operation) : undefined;
    const listing = binding && (await directory.find(binding, run.tenant));
    if (!listing || !isPulled(listing)) return stage;
    const address = { operation, round: stage.dispatch.round };
    return { ...stage, held: holdOf({ run, stage, address, attempts: [], binding, listing }) };
  }
  return { ...run, stages: await Promise.all(run.stages.map(marked)) };
}

/** Makes sure that a held stage has its row, and that the pump knows. */
export async function writeRow(
  backend: DeliveryBackend,
  run: Run,
  { operation, dispatch, held }: OpenStage,
): Promise<void> {
  if (!held) return;
  const { runId, tenant, workflow } = run;
  const { id } = held.destination;
  const row = {
    key: held.row,
    runId,
    tenant,
    operation,
    round: dispatch.round,
    workflowId: workflow.id,
    heldAt: Date.now(),
  };
  const isNew = await backend.backlog.put(id, row, deadlineOf(dispatch));
  const at = await earliestMove(backend, id, timeOf(held.row));
  await callPump(backend, shareAt(backend.config, id, tenant), id, at, { held: Number(isNew) });
  if (isPullKey(held.row)) await watch(backend, held.destination);
}

/** When the pump can first send a row whose own time is `time`. */
async function earliestMove({ directory, states }: DeliveryBackend, id: string, time: number): Promise<number> {
  const listing = await directory.get(id);
  if (!listing) return Date.now();
  if (isPulled(listing)) return Number.POSITIVE_INFINITY;
  const movesAt = ({ pausedAt, flow }: DestinationState): number =>
    pausedAt === undefined ? Math.max(time, nextStart(flow, listing)) : Number.POSITIVE_INFINITY;
  const at = movesAt(await states.recent(listing));
  // A long wait must not come from a cache: the pump may have answered a resume before this row was there.
  return at <= Math.max(time, Date.now() + SECOND) ? at : movesAt(await states.get(listing));
}

/** Tells a share's pump about a destination, and sees to it that a pump is at work by `at`. */
export async function callPump(
  stores: DeliveryStores,
  share: string,
  id: string,
  at: number,
  notice: Notice,
): Promise<void> {
  const { lease, wakeAt = Number.POSITIVE_INFINITY } = await stores.rosters.notify(share, id, notice);
  const now = Date.now();
  const wanted = Math.min(Math.max(at, now), now + LONGEST_WAIT);
  // SQS counts delays in whole seconds, so a wake that is only a little later will do.
  const latest = wanted + SECOND;
  if ((lease && lease.until > now) || wakeAt <= latest) return;
  if (await stores.rosters.promise(share, wanted, latest)) await wakePump(stores, share, wanted);
}

export function wakePump({ queues }: DeliveryStores, share: string, at: number): Promise<void> {
  return queues.send(queues.pumps, { body: pumpText(share), group: share, delayMs: at - Date.now() });
}

/** Deletes a row, and takes it off its destination's count. */
export async function removeRow(backend: DeliveryBackend, id: string, key: string, tenant: Tenant): Promise<void> {
  if (await backend.backlog.remove(id, key)) await backend.rosters.uncount(shareAt(backend.config, id, tenant), id, 1);
}

/**
 * The stage that a row stands for. Nothing if the row is stale and can go. It may then be all that leads to a stage
 * which has been marked as held elsewhere, so that stage gets its row first.
 */
export async function stageOfRow(
  backend: DeliveryBackend,
  id: string,
  row: Row,
): Promise<{ run: Run; stage: OpenStage } | undefined> {
  const run = await backend.runs.get(row);
  const stage = liveStage(run, row);
  if (!run || !stage) return undefined;
  // Version 0.2.0 wrote the row before the mark.
  if (!stage.held || isAt(stage.held, id, row)) return { run, stage };
  await writeRow(backend, run, stage);
  return undefined;
}

export function isAt(held: Hold | undefined, id: string, row: Row): boolean {
  return held?.destination.id === id && held.row === row.key;
}
