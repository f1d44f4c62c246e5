import { executionIdOf, hash } from '../contract/identities.ts';
import type { Listing } from '../destinations/listing.ts';
import { capabilitiesOf } from '../destinations/providers/capabilities.ts';
import { withAttempt } from '../runs/attempts.ts';
import type { Backend } from '../runs/backend.ts';
import { type NewOutcome, settling } from '../runs/settle.ts';
import type { Transition } from '../runs/update.ts';
import type { Actor, Attempt, Run } from '../workflow/run.ts';
import { leaseOf } from '../workflow/run.ts';
import { openStageAt, type StageAddress, setHold, setLease } from '../workflow/transitions.ts';

/**
 * The transition that records the last of a dispatch's `attempts`, with all that follows from it, in one write: the
 * stage leaves the backlog, and it ends or its worker's lease begins. `outcome` is what the endpoint answered with.
 */
export function recordingAttempt(
  backend: Backend,
  address: StageAddress,
  attempts: readonly Attempt[],
  { listing, outcome }: { listing: Listing; outcome?: NewOutcome },
): Transition {
  const made = attempts.at(-1);
  const answer = outcome && settling(backend, address, outcome);
  return async (seen, actor) => {
    let run = made ? await withAttempt(backend.documents, seen, address.operation, made) : seen;
    const stage = openStageAt(run, address);
    if (!stage) return run;
    if (stage.held) run = setHold(run, address, undefined);
    if (answer) return answer(run, actor);
    const { pulled, buffered } = capabilitiesOf(listing);
    // Where an invocation may lie for long before a worker takes it, the first heartbeat begins the lease.
    const leaseMs = buffered ? undefined : listing.heartbeatTimeoutMs;
    // A claim's answer may reach nobody, so its stage stays open in every mode.
    if (made?.outcome === 'delivered' && (pulled || stage.dispatch.mode === 'callback') && leaseMs !== undefined) {
      return setLease(run, address, { until: actor.now + leaseMs });
    }
    return finishDelivery(backend, run, address, attempts, actor);
  };
}

/** Ends a stage that its last attempt decides: one that failed for good, or was only to be delivered. */
export async function finishDelivery(
  backend: Backend,
  run: Run,
  address: StageAddress,
  attempts: readonly Attempt[],
  actor: Actor,
): Promise<Run> {
  const last = attempts.at(-1);
  if (last?.outcome === 'failed') {
    const count = attempts.length > 1 ? ` after ${attempts.length} attempts` : '';
    return settling(backend, address, { state: 'failed', reason: `not delivered${count}: ${last.error}` })(run, actor);
  }
  const stage = openStageAt(run, address);
  if (last?.outcome !== 'delivered' || stage?.dispatch.mode !== 'delivered' || leaseOf(run, stage)?.until) return run;
  return settling(backend, address, deliveredOutcome(run, address.operation))(run, actor);
}

/** How a stage ends that was only to be delivered. */
export function deliveredOutcome(run: Run, operation: string): NewOutcome {
  const text = JSON.stringify({ delivered: true, executionId: executionIdOf(run, operation) });
  return { state: 'resolved', text, digest: hash(text).slice(0, 32) };
}
