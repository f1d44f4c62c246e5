import { bindingFor } from '../../config/bindings.ts';
import { InputError } from '../../contract/errors.ts';
import { executionIdOf } from '../../contract/identities.ts';
import { LIMITS } from '../../contract/limits.ts';
import { parseFailure, parseResult } from '../../contract/result.ts';
import { clip, quote } from '../../contract/text.ts';
import { checkOutput } from '../../runs/output.ts';
import { type Answer, settleStage } from '../../runs/settle.ts';
import { wakeEngine } from '../../runs/wake.ts';
import { type EndedStage, isOpen, type OpenStage, type Run, stageOf } from '../../workflow/run.ts';
import { requireRun } from './auth.ts';
import { json, type Response } from './http.ts';
import type { ApiRuntime, Handlers } from './router.ts';

/** A worker's routes. Each does its checks in the order of the status table in docs/contract.md. */
export const callbackHandlers: Handlers<'callback'> = {
  async postResult(runtime, call) {
    const { operation, output } = parseResult(call.request.text(LIMITS.callbackBytes));
    const { warnings, answerFor } = await checkOutput(output);
    const run = requireRun(call);
    return compete(runtime, run, operation, answerFor(run), warnings);
  },

  async postFailure(runtime, call) {
    const reason = clip(parseFailure(call.request.text(LIMITS.callbackBytes)), LIMITS.reasonBytes);
    return compete(runtime, requireRun(call), call.operation, { state: 'failed', reason });
  },

  async getSignedUrl({ config, objects, mediaBucket }, call) {
    const run = requireRun(call);
    const stage = firedStage(run, call.operation);
    const binding = bindingFor(config, run, stage.operation);
    if (!binding?.includeSignedUrl) {
      throw new InputError(
        'signed_url_not_enabled',
        "this stage's binding does not set includeSignedUrl; ask the operator",
      );
    }
    if (!isOpen(stage)) throw closed(stage);
    return json(200, { signedUrl: await objects.presign(mediaBucket, run.key, binding.signedUrlTtlMs) });
  },
};

async function compete(
  runtime: ApiRuntime,
  seen: Run,
  operation: string,
  answer: Answer,
  warnings: readonly string[] = [],
): Promise<Response> {
  if (firedStage(seen, operation).dispatch.mode !== 'callback') {
    throw new InputError(
      'not_callback_stage',
      `${quote(operation)} takes no callback; only completionMode: callback does`,
    );
  }
  const { run, won } = await settleStage(runtime, seen, { operation }, answer);
  const stage = firedStage(run, operation);
  if (!won && !repeats(stage, answer)) {
    if (stage.state !== 'resolved') throw closed(stage);
    throw new InputError(
      'result_conflict',
      `${quote(operation)} already has a different result, which stays; do not retry`,
    );
  }
  // Also on a repeat: the request that won may have died before it got this far.
  await wakeEngine(runtime, run);
  const receipt = { runId: run.runId, operation, executionId: executionIdOf(run, operation), warnings };
  return json(won ? 202 : 200, { status: won ? 'accepted' : 'duplicate', ...receipt });
}

function repeats(stage: OpenStage | EndedStage, answer: Answer): boolean {
  if (answer.state === 'resolved') return stage.state === 'resolved' && stage.digest === answer.digest;
  return stage.state === answer.state && stage.reason === answer.reason;
}

function firedStage(run: Run, operation: string): OpenStage | EndedStage {
  const stage = stageOf(run, operation);
  if (stage && 'dispatch' in stage) return stage;
  throw new InputError(
    'stage_not_dispatched',
    `${quote(operation)} was not dispatched on this run; send the stage.operation of the invocation`,
  );
}

const ENDINGS: Record<string, string> = { timedOut: 'timed out', cancelled: 'was cancelled with its run' };

function closed({ operation, state }: OpenStage | EndedStage): InputError {
  return new InputError('stage_closed', `${quote(operation)} ${ENDINGS[state] ?? `has ${state}`}; stop working on it`);
}
