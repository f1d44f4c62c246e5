import { bindingFor } from '../../config/bindings.ts';
import { Refusal } from '../../contract/errors.ts';
import { executionIdOf } from '../../contract/identities.ts';
import { LIMITS } from '../../contract/limits.ts';
import { parseFailure, parseResult } from '../../contract/result.ts';
import { clipStored, quote } from '../../contract/text.ts';
import { checkOutput } from '../../runs/output.ts';
import { type NewOutcome, settleStage } from '../../runs/settle.ts';
import { type EndedStage, isOpen, type OpenStage, type Run, stageOf } from '../../workflow/run.ts';
import { requireRun } from './auth.ts';
import { json, type Response } from './http.ts';
import type { GatewayRuntime, Handlers } from './router.ts';

/** A worker's routes. Each does its checks in the order of the status table in docs/contract.md. */
export const callbackHandlers: Handlers<'callback'> = {
  async postResult(runtime, call) {
    const { operation, output } = parseResult(call.request.text(LIMITS.callbackBytes));
    const { warnings, outcomeFor } = await checkOutput(output);
    const run = requireRun(call);
    return compete(runtime, run, operation, outcomeFor(run), warnings);
  },

  async postFailure(runtime, call) {
    const reason = clipStored(parseFailure(call.request.text(LIMITS.callbackBytes)), LIMITS.reasonBytes);
    return compete(runtime, requireRun(call), call.operation, { state: 'failed', reason });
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
    return json(200, { signedUrl: await objects.presign(mediaBucket, run.key, binding.signedUrlTtlMs) });
  },
};

async function compete(
  runtime: GatewayRuntime,
  seen: Run,
  operation: string,
  outcome: NewOutcome,
  warnings: readonly string[] = [],
): Promise<Response> {
  if (firedStage(seen, operation).dispatch.mode !== 'callback') {
    throw new Refusal(
      'not_callback_stage',
      `${quote(operation)} takes no callback; only completionMode: callback does`,
    );
  }
  const { run, status } = await settleStage(runtime, seen, { operation }, outcome);
  const won = status === 'written';
  const stage = firedStage(run, operation);
  if (!won && !repeats(stage, outcome)) {
    if (stage.state !== 'resolved') throw closed(stage);
    throw new Refusal(
      'result_conflict',
      `${quote(operation)} already has a different result, which stays; do not retry`,
    );
  }
  const receipt = { runId: run.runId, operation, executionId: executionIdOf(run, operation), warnings };
  return json(won ? 202 : 200, { status: won ? 'accepted' : 'duplicate', ...receipt });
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
  return new Refusal('stage_closed', `${quote(operation)} ${ENDINGS[state] ?? `has ${state}`}; stop working on it`);
}
