import { bindingFor } from '../config/bindings.ts';
import { SECOND } from '../contract/duration.ts';
import { StageFailure } from '../contract/errors.ts';
import { membersOf, objectText } from '../contract/json.ts';
import { formatBytes, RESPONSE_BUDGET, responseCost } from '../contract/limits.ts';
import type { Listing } from '../destinations/listing.ts';
import { runFields } from '../platform/telemetry.ts';
import { attemptsOf } from '../runs/attempts.ts';
import { updateRun } from '../runs/update.ts';
import { leaseOf, type OpenStage, type Run } from '../workflow/run.ts';
import { openStageAt } from '../workflow/transitions.ts';
import type { DeliveryBackend } from './backend.ts';
import { removeRow, stageOfRow } from './backlog.ts';
import { invocationBody } from './invocation.ts';
import { awaitsDelivery, orFail } from './job.ts';
import { recordingAttempt } from './record.ts';
import type { Row } from './rows.ts';
import { unbound } from './targets.ts';
import { termsOf } from './terms.ts';

export type ClaimRuntime = DeliveryBackend & { readonly callbackBaseUrl: string };

/** Keeps other workers off a row while one request works on it. If that dies, the row is free again after this long. */
const RESERVATION = 10 * SECOND;

/**
 * Claims the stage of one row, and gives the claim as JSON text. It gives nothing when another worker was first or the
 * stage has moved on, and `full` when the invocation is more than `room` and must wait for the next answer.
 */
export async function claimRow(
  runtime: ClaimRuntime,
  listing: Listing,
  row: Row,
  room: number,
): Promise<string | 'full' | undefined> {
  if (!(await runtime.backlog.reserve(listing.id, row.key, Math.min(RESERVATION, runtime.repairAfterMs))))
    return undefined;
  const waiting = await stageOfRow(runtime, listing.id, row);
  const claim = waiting && (await claimStage(runtime, listing, row, { ...waiting, room }));
  // A row that stays is only a stale hint, which the next claim deletes. The claim must still reach its worker.
  if (claim !== 'full') await removeRow(runtime, listing.id, row.key, row.tenant).catch(() => undefined);
  return claim;
}

async function claimStage(
  runtime: ClaimRuntime,
  listing: Listing,
  row: Row,
  { run, stage, room }: { run: Run; stage: OpenStage; room: number },
): Promise<string | 'full' | undefined> {
  const { operation, round } = row;
  const earlier = await attemptsOf(runtime.documents, run, stage);
  if (!awaitsDelivery(earlier)) return undefined;
  const invocation = await orFail(runtime, run, stage, () => invocationFor(runtime, run, stage));
  if (invocation === undefined) return undefined;
  if (responseCost(invocation) > room) return 'full';

  // The claim is an attempt, and only one request can add the next.
  const made = { round, at: Date.now(), durationMs: 0, outcome: 'delivered' as const };
  const record = recordingAttempt(runtime, row, [...earlier, made], { listing });
  const update = await updateRun(runtime, run, async (current, actor) =>
    openStageAt(current, row) && (await attemptsOf(runtime.documents, current, stage)).length === earlier.length
      ? record(current, actor)
      : current,
  );
  if ((await attemptsOf(runtime.documents, update.run, stage))[earlier.length]?.at !== made.at) return undefined;

  runtime.log.debug('claimed', { ...runFields(run, operation), destination: listing.name });
  const until = leaseOf(update.run, stage)?.until;
  const terms = { ...termsOf(run, stage), leaseUntil: until ? new Date(until).toISOString() : null };
  return objectText([['invocation', invocation], ...membersOf(terms)]);
}

async function invocationFor(runtime: ClaimRuntime, run: Run, stage: OpenStage): Promise<string> {
  const binding = bindingFor(runtime.config, run, stage.operation);
  if (!binding) throw unbound(run, stage.operation);
  const text = String(await invocationBody(runtime, run, stage, { binding, callbackBaseUrl: runtime.callbackBaseUrl }));
  if (responseCost(text) <= RESPONSE_BUDGET) return text;
  throw new StageFailure(
    'too_large',
    `the invocation is over the limit of ${formatBytes(RESPONSE_BUDGET)} for one that is pulled; narrow the binding's fields`,
  );
}
