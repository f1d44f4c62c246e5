import { executionIdOf, hash } from '../contract/identities.ts';
import type { Listing } from '../destinations/directory.ts';
import type { Backend } from '../functions/runtime.ts';
import { withAttempt } from '../runs/attempts.ts';
import { type NewOutcome, settling } from '../runs/settle.ts';
import type { Transition } from '../runs/update.ts';
import type { Actor, Attempt, Run } from '../workflow/run.ts';
import { openStageAt, type StageAddress, setHold, setLease } from '../workflow/transitions.ts';

/**
 * The transition that records the last of a dispatch's `attempts`, with all that follows from it, in one write: the
 * stage leaves the backlog, and it ends or its worker's lease begins. `outcome` is what the endpoint answered with.
 */
export function recordingAttempt(
  backend: Backend,
  address: StageAddress,
  attempts: readonly Attempt[],
  { listing, released, outcome }: { listing: Listing; released: boolean; outcome?: NewOutcome },
): Transition {
  const made = attempts.at(-1);
  const answer = outcome && settling(backend, address, outcome);
  return async (seen, actor) => {
    let run = made ? await withAttempt(backend.documents, seen, address.operation, made) : seen;
    const stage = openStageAt(run, address);
    if (!stage) return run;
    // A row can be released before its stage is marked as held. This write then makes that mark lose its race.
    if (released || stage.held) run = setHold(run, address, undefined);
    if (answer) return answer(run, actor);
    // A broker may keep an invocation for long before a worker takes it, so there the first heartbeat begins the lease.
    const leaseMs = listing.provider === 'rabbitmq' ? undefined : listing.heartbeatTimeoutMs;
    if (made?.outcome === 'delivered' && stage.dispatch.mode === 'callback' && leaseMs !== undefined) {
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
  if (last?.outcome !== 'delivered' || openStageAt(run, address)?.dispatch.mode !== 'delivered') return run;
  const text = JSON.stringify({ delivered: true, executionId: executionIdOf(run, address.operation) });
  return settling(backend, address, { state: 'resolved', text, digest: hash(text).slice(0, 32) })(run, actor);
}
