import { modeFor } from '../config/bindings.ts';
import { isArtifactName } from '../contract/artifacts.ts';
import { allOrFirstError } from '../contract/concurrency.ts';
import { DeadLetter, InputError } from '../contract/errors.ts';
import { newNonce } from '../contract/identities.ts';
import { assertNesting, isObject } from '../contract/json.ts';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import type { StageMessage } from '../contract/messages.ts';
import { quote } from '../contract/text.ts';
import { runFields } from '../platform/telemetry.ts';
import { checkOutput } from '../runs/output.ts';
import { type NewOutcome, settling } from '../runs/settle.ts';
import { type Transition, updateRun } from '../runs/update.ts';
import { asOpen, isGated, type Run, stageOf } from '../workflow/run.ts';
import { redispatch } from '../workflow/transitions.ts';
import { advance } from './advance.ts';
import type { EngineBackend } from './backend.ts';

/** Takes an internal stage's output from its reply, and nothing else. */
export async function handleReply(runtime: EngineBackend, reply: StageMessage, resend: boolean): Promise<void> {
  const { operation, runId } = reply;
  const run = await runtime.runs.get(reply);
  if (!run && (await runtime.purges.covering(reply.tenant, runId)) > 0)
    return runtime.log.info('reply to an erased run dropped', { runId, operation });
  if (!run)
    throw new DeadLetter('run_not_found', `there is no run ${runId} in this tenant; echo runId and user unchanged`);
  const stage = stageOf(run, operation);
  // A retried stage may be back in its camera's line when its last round answers.
  const fired = stage && isGated(stage) ? asOpen(stage) : stage;
  const mode = fired && 'dispatch' in fired ? fired.dispatch.mode : undefined;
  const nonce = newNonce();
  let transition: Transition;
  if (mode === 'internal') {
    // Before the outcome, so that the stages which it unlocks find them.
    await recordArtifacts(runtime, run, reply);
    const outcome = await outcomeOf(runtime, run, reply);
    // Work that succeeded counts whenever it arrives. An old failure must not end a manual retry.
    transition = settling(
      runtime,
      { operation, round: outcome.state === 'resolved' ? undefined : reply.round },
      outcome,
    );
  } else if (mode && modeFor(runtime.config, run, operation) === 'internal') {
    // A handler has taken a binding's place, and got a dispatch that was made for the forwarder, without the run's data.
    transition = (current, actor) => redispatch(current, reply, { mode: 'internal' }, actor);
  } else {
    throw new DeadLetter(
      'stage_not_dispatched',
      `${quote(operation)} is not a dispatched internal stage of run ${runId}`,
    );
  }
  const update = await updateRun(runtime, run, transition, nonce);
  if (update.status !== 'written') runtime.log.info('reply came after the outcome', runFields(run, operation));
  await advance(runtime, update.run, { nonce, resend });
}

/** Whatever the outcome is, since an object without an entry would never expire. */
async function recordArtifacts({ artifacts, config }: EngineBackend, run: Run, reply: StageMessage): Promise<void> {
  const stored = Object.entries(isObject(reply.artifacts) ? reply.artifacts : {})
    .filter(([name]) => isArtifactName(name))
    .slice(0, LIMITS.artifacts)
    .map(([name, size]) => ({ operation: reply.operation, name, size: Number(size) }));
  await allOrFirstError(stored.map((artifact) => artifacts.record(run, artifact, config.blockRetentionMs)));
}

async function outcomeOf(
  { log }: EngineBackend,
  run: Run,
  { operation, result, payload, failure }: StageMessage,
): Promise<NewOutcome> {
  if (failure !== undefined) return { state: 'failed', reason: failure };
  if (result !== undefined && payload !== undefined) {
    return { state: 'failed', reason: `the reply sets both payload and results.${operation}; set only one` };
  }
  try {
    const output = payload === undefined ? { result: result ?? {} } : { payload };
    const text = JSON.stringify(output);
    assertNesting(text, 'the output', LIMITS.nesting);
    if (Buffer.byteLength(text) > LIMITS.outputBytes) {
      const reason = `the output is over the limit of ${formatBytes(LIMITS.outputBytes)}; return a reference to large data`;
      return { state: 'failed', reason };
    }
    const { warnings, outcomeFor } = await checkOutput(output);
    for (const warning of warnings) log.warn('reply has a flaw', { ...runFields(run, operation), warning });
    return outcomeFor(run);
  } catch (error) {
    if (error instanceof InputError) return { state: 'failed', reason: error.message };
    throw error;
  }
}
