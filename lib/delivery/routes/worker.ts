import { auditCall } from '../../api/audit.ts';
import { requireRun } from '../../api/auth.ts';
import { settingsIn } from '../../api/body.ts';
import { json, type Response } from '../../api/http.ts';
import type { GatewayRuntime, Handlers } from '../../api/router.ts';
import { bindingFor } from '../../config/bindings.ts';
import { Refusal } from '../../contract/errors.ts';
import { executionIdOf } from '../../contract/identities.ts';
import { LIMITS } from '../../contract/limits.ts';
import { ackSchema, heartbeatSchema, parseFailure, parseResult } from '../../contract/result.ts';
import { clipStored, quote } from '../../contract/text.ts';
import { validate } from '../../contract/validation.ts';
import { checkOutput } from '../../runs/output.ts';
import { type NewOutcome, settleStage } from '../../runs/settle.ts';
import { assertReaches } from '../../tenants/reach.ts';
import { type EndedStage, isOpen, leaseOf, type OpenStage, type Run, silencesOf, stageOf } from '../../workflow/run.ts';
import { openStageAt, type StageAddress } from '../../workflow/transitions.ts';
import { noteWorker } from '../health/stamps.ts';
import { recordHeartbeat } from '../heartbeat.ts';
import { deliveredOutcome } from '../record.ts';
import { termsOf } from '../terms.ts';

/** A worker's routes. Each does its checks in the order of the status table in docs/reference/contract.md. */
export const callbackHandlers: Handlers<'callback'> = {
  async postResult(runtime, call) {
    const { operation, output } = parseResult(call.request.text(LIMITS.callbackBytes));
    const { warnings, outcomeFor } = await checkOutput(output);
    const run = requireRun(call);
    // The router checks the routes whose path names the operation.
    assertReaches(runtime.config, call.token, run, operation);
    const outcome = outcomeFor(run);
    return compete(runtime, run, dispatchNamed(run, operation, takesCallback), outcome, warnings);
  },

  async postFailure(runtime, call) {
    const { reason, dispatchId } = parseFailure(call.request.text(LIMITS.callbackBytes));
    const run = requireRun(call);
    const address = dispatchNamed(run, call.operation, hasWorker, dispatchId);
    return compete(runtime, run, address, { state: 'failed', reason: clipStored(reason, LIMITS.reasonBytes) });
  },

  async postHeartbeat(runtime, call) {
    const body = settingsIn(call.request, LIMITS.callbackBytes);
    const { dispatchId, ...heartbeat } = validate(heartbeatSchema, body, 'invalid_request');
    const seen = requireRun(call);
    const address = dispatchNamed(seen, call.operation, hasWorker, dispatchId);
    const run = await recordHeartbeat(runtime, seen, address, heartbeat);
    const stage = openStageAt(run, address);
    if (!stage) throw closed(firedStage(run, call.operation));
    await noteWorker(runtime, run, call.operation, false);
    const until = leaseOf(run, stage)?.until;
    return json(200, { leaseUntil: until === undefined ? null : new Date(until).toISOString() });
  },

  async postAck(runtime, call) {
    const { dispatchId } = validate(ackSchema, settingsIn(call.request, LIMITS.callbackBytes), 'invalid_request');
    const run = requireRun(call);
    const address = dispatchNamed(run, call.operation, takesAck, dispatchId);
    return compete(runtime, run, address, deliveredOutcome(run, call.operation));
  },

  async getSignedUrl({ config, objects, mediaBucket }, call) {
    const run = requireRun(call);
    const stage = firedStage(run, call.operation);
    const binding = bindingFor(config, run, stage.operation);
    if (!binding?.includeSignedUrl) {
      throw new Refusal(
        'signed_url_not_enabled',
        "this stage's binding does not set includeSignedUrl; ask the operator",
      );
    }
    if (!isOpen(stage)) throw closed(stage);
    auditCall(call, { action: 'media.urlSigned', ...run.tenant, subject: run.key, detail: stage.operation });
    return json(200, { signedUrl: await objects.presign(mediaBucket, run.key, binding.signedUrlTtlMs) });
  },
};

async function compete(
  runtime: GatewayRuntime,
  seen: Run,
  address: StageAddress,
  outcome: NewOutcome,
  warnings: readonly string[] = [],
): Promise<Response> {
  const { operation } = address;
  const { run, status } = await settleStage(runtime, seen, address, outcome);
  const won = status === 'written';
  const stage = firedStage(run, operation);
  if (!won && !repeats(stage, outcome)) {
    if (stage.state !== 'resolved') throw closed(stage);
    throw new Refusal(
      'result_conflict',
      `${quote(operation)} already has a different result, which stays; do not retry`,
    );
  }
  await noteWorker(runtime, run, operation, stage.state === 'resolved');
  const receipt = { runId: run.runId, operation, executionId: executionIdOf(run, operation), warnings };
  return json(won ? 202 : 200, { status: won ? 'accepted' : 'duplicate', ...receipt });
}

/** Throws unless a stage takes this kind of report. */
type Rule = (run: Run, stage: OpenStage | EndedStage) => void;

const takesCallback: Rule = (_run, { operation, dispatch }) => {
  if (dispatch.mode === 'callback') return;
  throw new Refusal('not_callback_stage', `${quote(operation)} takes no callback; only completionMode: callback does`);
};

const takesAck: Rule = (run, stage) => {
  if (awaitsAck(run, stage)) return;
  const cure =
    stage.dispatch.mode === 'callback' ? 'post its result' : 'only a claim of completionMode: delivered does';
  throw new Refusal('not_claimed_stage', `${quote(stage.operation)} takes no acknowledgement; ${cure}`);
};

const hasWorker: Rule = (run, stage) => (awaitsAck(run, stage) ? undefined : takesCallback(run, stage));

function awaitsAck(run: Run, stage: OpenStage | EndedStage): boolean {
  return stage.dispatch.mode === 'delivered' && leaseOf(run, stage) !== undefined;
}

/** The dispatch that a worker reports on: the one with its id, or without an id whichever is open. */
function dispatchNamed(run: Run, operation: string, rule: Rule, dispatchId?: string): StageAddress {
  const stage = firedStage(run, operation);
  rule(run, stage);
  if (dispatchId === undefined) return { operation };
  if (dispatchId !== termsOf(run, stage).dispatchId) throw stale(operation);
  return { operation, round: stage.dispatch.round, silences: silencesOf(stage.dispatch) };
}

function stale(operation: string): Refusal {
  return new Refusal(
    'stage_closed',
    `${quote(operation)} was dispatched or claimed again since; stop working on this dispatch`,
  );
}

function repeats(stage: OpenStage | EndedStage, outcome: NewOutcome): boolean {
  if (outcome.state === 'resolved') return stage.state === 'resolved' && stage.digest === outcome.digest;
  return stage.state === outcome.state && stage.reason === outcome.reason;
}

function firedStage(run: Run, operation: string): OpenStage | EndedStage {
  const stage = stageOf(run, operation);
  if (stage && 'dispatch' in stage) return stage;
  throw new Refusal(
    'stage_not_dispatched',
    `${quote(operation)} was not dispatched on this run; send the stage.operation of the invocation`,
  );
}

const ENDINGS: Record<string, string> = { timedOut: 'timed out', cancelled: 'was cancelled with its run' };

function closed({ operation, state }: OpenStage | EndedStage): Refusal {
  if (state === 'dispatched') return stale(operation);
  return new Refusal('stage_closed', `${quote(operation)} ${ENDINGS[state] ?? `has ${state}`}; stop working on it`);
}
