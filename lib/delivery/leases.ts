import { bindingFor } from '../config/bindings.ts';
import { attemptOf } from '../destinations/retries.ts';
import type { Runtime } from '../functions/runtime.ts';
import { attemptsOf, failuresIn, withAttempt } from '../runs/attempts.ts';
import { type Actor, leaseOf, type OpenStage, type Run } from '../workflow/run.ts';
import { amendDispatch, setLease, settle } from '../workflow/transitions.ts';

/** A worker's silence is a failed attempt: the stage is delivered again, or fails when its retries are used up. */
export async function endLease(
  { config, documents }: Runtime,
  seen: Run,
  stage: OpenStage,
  actor: Actor,
): Promise<Run> {
  const { operation, dispatch } = stage;
  const attempts = await attemptsOf(documents, seen, stage);
  const last = attempts.at(-1);
  const released = setLease(seen, stage, { until: undefined });
  // A heartbeat can also come from a worker whose attempt has already been given up.
  if (last?.outcome !== 'delivered') return released;

  const retries = bindingFor(config, seen, operation) ?? { maxRetries: 0, retryDelaysMs: [] };
  const silentSince = Math.max(last.at + last.durationMs, leaseOf(seen, stage)?.heartbeat?.at ?? 0);
  const error = `the worker sent no heartbeat for ${Math.round((actor.now - silentSince) / 1000)}s`;
  const context = { round: dispatch.round, earlier: failuresIn(attempts), random: Math.random() };
  const attempt = attemptOf({ outcome: 'unavailable', error }, retries, {
    ...context,
    startedAt: silentSince,
    endedAt: actor.now,
  });
  const run = await withAttempt(documents, released, operation, attempt);
  if (attempt.outcome === 'failed')
    return settle(run, stage, { state: 'failed', reason: `${error}, and no attempt is left` }, actor);
  const again = { count: (dispatch.again?.count ?? 0) + 1, at: actor.now, by: actor.nonce };
  return amendDispatch(run, stage, { again, sent: undefined });
}
