import { hash } from '../../contract/identities.ts';
import { addToBacklog, removeFromBacklog } from '../../destinations/backlog.ts';
import { runFields } from '../../platform/telemetry.ts';
import { attemptsOf, failuresIn, withAttempt } from '../../runs/attempts.ts';
import { updateRun } from '../../runs/update.ts';
import { type Attempt, deadlineOf, type HoldCause, type Run } from '../../workflow/run.ts';
import { openStageAt, setHold } from '../../workflow/transitions.ts';
import type { Job } from './job.ts';
import type { ForwarderRuntime } from './runtime.ts';

/**
 * Moves a stage from its queue to its destination's backlog, with the attempt that has just `failed`, if one has. The
 * row comes first, and the message stays until both are written, so a crash between them loses nothing.
 */
export async function hold(
  runtime: ForwarderRuntime,
  job: Job,
  cause: HoldCause,
  failed?: Attempt,
): Promise<undefined> {
  const { arrival, release, run, stage, address, binding, listing } = job;
  const { operation, dispatch } = stage;
  const attempts = failed ? [...job.attempts, failed] : job.attempts;
  const since = stage.held?.since ?? Date.now();
  const time = (cause === 'backOff' || cause === 'pull' ? attempts.at(-1)?.retryAt : undefined) ?? dispatch.at;
  // A row can be released before its attempt is on record, and the next row must not then look stale.
  const count = Math.max(attempts.length, release?.attempts ?? 0);
  const waiting = { runId: run.runId, tenant: run.tenant, operation, round: dispatch.round, attempts: count };
  const row = await addToBacklog(
    runtime,
    listing,
    { ...waiting, time, heldAt: failed ? Date.now() : since },
    {
      id: hash(arrival.id).slice(0, 16),
      deadline: deadlineOf(dispatch),
    },
  );

  const attemptsLeft = Math.max(1, binding.maxRetries + 1 - failuresIn(attempts));
  const held = { cause, since, destination: { id: listing.id, name: listing.name }, attemptsLeft, row };
  const update = await updateRun(runtime, run, async (current): Promise<Run> => {
    const open = openStageAt(current, address);
    // Another message may have delivered the stage, or held it anew. One more attempt would make that one's row stale.
    const isOvertaken =
      open &&
      (open.held?.row !== stage.held?.row ||
        (await attemptsOf(runtime.documents, current, open)).length !== job.attempts.length);
    if (isOvertaken) return current;
    return setHold(failed ? await withAttempt(runtime.documents, current, operation, failed) : current, address, held);
  });
  if (update.status === 'gone' || !openStageAt(update.run, address)) await removeFromBacklog(runtime, listing.id, row);
  runtime.log.debug('stage held', { ...runFields(run, operation), destination: listing.name, cause });
  return undefined;
}
