import { bindingFor } from '../config/bindings.ts';
import { MINUTE } from '../contract/duration.ts';
import { firstPatience, unleasedPause } from '../contract/heartbeats.ts';
import { attemptOf } from '../destinations/retries.ts';
import { attemptsOf, failuresIn, withAttempt } from '../runs/attempts.ts';
import type { Documents } from '../runs/documents.ts';
import { type Actor, leaseOf, type OpenStage, type Run, silencesOf } from '../workflow/run.ts';
import { amendDispatch, setLease, settle, withStage } from '../workflow/transitions.ts';
import type { DeliveryBackend } from './backend.ts';

/** A worker's silence is a failed attempt: the stage is delivered again, or fails when its retries are used up. */
export async function endLease(
  { config, documents }: DeliveryBackend,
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
  const awaited = dispatch.mode === 'delivered' ? 'acknowledgement or heartbeat' : 'heartbeat';
  const error = `the worker sent no ${awaited} for ${Math.round((actor.now - silentSince) / 1000)}s`;
  const context = { round: dispatch.round, earlier: failuresIn(attempts), random: Math.random() };
  const attempt = attemptOf({ outcome: 'unavailable', error }, retries, {
    ...context,
    startedAt: silentSince,
    endedAt: actor.now,
  });
  const run = await withAttempt(documents, released, operation, attempt);
  if (attempt.outcome === 'failed')
    return settle(run, stage, { state: 'failed', reason: `${error}, and no attempt is left` }, actor);
  const again = { count: silencesOf(dispatch) + 1, at: actor.now, by: actor.nonce };
  return amendDispatch(run, stage, { again, sent: undefined });
}

/** Since when the worker has been silent for too long, or 0. One that has sent a heartbeat may pause as the SDKs do. */
export function silenceOf(deliveredAt: number, heardAt: number | undefined, timeoutMs: number, now: number): number {
  const isHeard = heardAt !== undefined && heardAt >= deliveredAt;
  const since = isHeard ? heardAt : deliveredAt;
  const patience = isHeard ? unleasedPause(heardAt - deliveredAt) + MINUTE : firstPatience(timeoutMs);
  return now - since >= patience ? since : 0;
}

/** Records, once, whether a stage's worker has been silent for long. Gives the run and that stage as they then are. */
export async function noteSilence(
  documents: Documents,
  run: Run,
  stage: OpenStage,
  now: number,
): Promise<[Run, OpenStage]> {
  const last = (await attemptsOf(documents, run, stage)).at(-1);
  const heardAt = leaseOf(run, stage)?.heartbeat?.at;
  const silentSince = last?.outcome === 'delivered' ? silenceOf(last.at, heardAt, stage.dispatch.timeoutMs, now) : 0;
  const noted = { ...stage, dispatch: { ...stage.dispatch, silentSince } };
  return [withStage(run, noted), noted];
}
