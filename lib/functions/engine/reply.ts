import { InputError } from '../../contract/errors.ts';
import { assertNesting } from '../../contract/json.ts';
import { formatBytes, LIMITS } from '../../contract/limits.ts';
import type { StageMessage } from '../../contract/messages.ts';
import { quote } from '../../contract/text.ts';
import { checkOutput } from '../../runs/output.ts';
import { type Answer, settleStage } from '../../runs/settle.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { runFields } from '../../runtime/telemetry.ts';
import { type Run, stageOf } from '../../workflow/run.ts';

/** Takes an internal stage's output from its reply, and nothing else. Returns the run as it then stands. */
export async function acceptReply(runtime: Runtime, reply: StageMessage): Promise<Run> {
  const { operation, runId } = reply;
  const run = await runtime.runs.get(reply);
  if (!run)
    throw new InputError('run_not_found', `there is no run ${runId} in this tenant; echo runId and user unchanged`);
  const stage = stageOf(run, operation);
  if (!stage || !('dispatch' in stage) || stage.dispatch.mode !== 'internal') {
    throw new InputError(
      'stage_not_dispatched',
      `${quote(operation)} is not a dispatched internal stage of run ${runId}`,
    );
  }
  const answer = await answerOf(runtime, run, reply);
  // Work that succeeded counts whenever it arrives. An old failure must not end a manual retry.
  const round = answer.state === 'resolved' ? undefined : reply.round;
  const settlement = await settleStage(runtime, run, { operation, round }, answer);
  if (!settlement.won) runtime.log.info('reply came after the outcome', runFields(run, operation));
  return settlement.run;
}

async function answerOf(
  { log }: Runtime,
  run: Run,
  { operation, result, payload, failure }: StageMessage,
): Promise<Answer> {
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
    const { warnings, answerFor } = await checkOutput(output);
    for (const warning of warnings) log.warn('reply has a flaw', { ...runFields(run, operation), warning });
    return answerFor(run);
  } catch (error) {
    if (error instanceof InputError) return { state: 'failed', reason: error.message };
    throw error;
  }
}
