import { messageOf } from '../contract/errors.ts';
import { organisationShare } from '../contract/identities.ts';
import type { RunAddress } from '../contract/messages.ts';
import { wakeText } from '../contract/messages.ts';
import type { Outgoing } from '../platform/queues.ts';
import { runFields } from '../platform/telemetry.ts';
import { type Dispatch, isOpen, owesEffects, type Run } from '../workflow/run.ts';
import { needsEngine } from '../workflow/transitions.ts';
import type { Backend } from './backend.ts';
import { toItem } from './item.ts';

/** SQS bills each 64 KB as a request. */
const MAX_SNAPSHOT_BYTES = 60_000;

/**
 * Tells the engine that a run owes work, if it does: an outcome to route, an event, or one of the unsent dispatches
 * that `isOwed` picks. The run is also due, so when this fails nothing is lost: the sweeper sends the same message.
 */
export async function wakeEngine(backend: Backend, run: Run, isOwed?: (dispatch: Dispatch) => boolean): Promise<void> {
  const resend =
    run.stages.some((stage) => isOpen(stage) && !stage.dispatch.sent && isOwed?.(stage.dispatch)) || undefined;
  if (backend.isEngine || (!resend && !needsEngine(run) && !run.events)) return;
  const { runId, tenant, stages } = run;
  // While no stage is open nobody else writes, so the engine will almost always find the run as it is now.
  const quiet = !stages.some(isOpen) && !stages.some(owesEffects) && !run.events;
  const full = quiet ? wakeText({ runId, tenant, snapshot: toItem(run) }) : undefined;
  const body = full && Buffer.byteLength(full) <= MAX_SNAPSHOT_BYTES ? full : wakeText({ runId, tenant, resend });
  try {
    await backend.queues.send(backend.queues.runs, { body, group: organisationShare(tenant) });
  } catch (error) {
    backend.log.warn('run is left to the sweeper', { ...runFields(run), error: messageOf(error) });
  }
}

/** The message that asks the engine to look at a run. */
export function wakeOf({ runId, tenant }: RunAddress): Outgoing {
  return { body: wakeText({ runId, tenant }), group: organisationShare(tenant) };
}
