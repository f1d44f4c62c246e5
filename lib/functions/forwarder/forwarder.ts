import { bindingFor } from '../../config/bindings.ts';
import type { Binding, Field } from '../../config/config.ts';
import { InputError } from '../../contract/errors.ts';
import { executionIdOf, hash } from '../../contract/identities.ts';
import { LIMITS } from '../../contract/limits.ts';
import { parseMessage } from '../../contract/messages.ts';
import { quote } from '../../contract/text.ts';
import { attemptOf } from '../../destinations/retries.ts';
import type { Sender } from '../../destinations/senders.ts';
import { traceparentOf } from '../../destinations/traceparent.ts';
import { readAttempts, recordAttempt } from '../../runs/attempts.ts';
import { dataBytes, readData, resultsText } from '../../runs/data.ts';
import { assertInvocationSize, buildInvocation, encodeInvocation } from '../../runs/invocation.ts';
import { type Answer, settleStage } from '../../runs/settle.ts';
import { wakeEngine } from '../../runs/wake.ts';
import type { Received } from '../../runtime/batch.ts';
import { oneAtATime } from '../../runtime/concurrency.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { runFields } from '../../runtime/telemetry.ts';
import { readingOnce } from '../../store/documents.ts';
import { type Attempt, isOpen, type OpenStage, type Run, resultsOf, sizeOf, stageOf } from '../../workflow/run.ts';

export interface ForwarderRuntime extends Runtime {
  readonly callbackBaseUrl: string;
  senderFor(destination: string): Sender;
}

/** Building an invocation takes many times its size, so a batch's large ones take turns. Sending them does not. */
const inTurn = oneAtATime();

/**
 * Delivers one dispatch. The stored attempts, not the message, say what is next, so a repeated message neither
 * delivers again nor cuts a back-off short. Returns the milliseconds until the next attempt, if one follows.
 */
export async function forward(runtime: ForwarderRuntime, received: Received): Promise<number | undefined> {
  const message = parseMessage(received.body);
  if (message.kind !== 'stage') throw new InputError('invalid_message', 'this belongs on the workflows queue');
  const run = await runtime.runs.get(message);
  const stage = run && stageOf(run, message.operation);
  if (!run || !stage) return undefined;
  if (!isOpen(stage) || (message.round ?? stage.dispatch.round) !== stage.dispatch.round) {
    // Our last handler may have written the outcome and died before it told the engine.
    if (received.receives > 1) await wakeEngine(runtime, run);
    return undefined;
  }
  try {
    return await deliverStage(runtime, run, stage);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return end(runtime, run, stage, { state: 'failed', reason: error.message });
  }
}

async function deliverStage(runtime: ForwarderRuntime, seen: Run, stage: OpenStage): Promise<number | undefined> {
  const { operation, dispatch } = stage;
  const binding = bindingFor(runtime.config, seen, operation);
  if (!binding) throw unbound(seen, operation);
  if (dispatch.mode !== 'callback' && dispatch.mode !== 'delivered') return adopt(runtime, seen, stage, binding);

  const attempts = (await readAttempts(runtime.documents, seen, operation)).filter(
    ({ round }) => round === dispatch.round,
  );
  let run = seen;
  let last = attempts.at(-1);
  if (!last || (last.retryAt !== undefined && last.retryAt <= Date.now())) {
    last = await attempt(runtime, run, stage, binding, attempts.length);
    attempts.push(last);
    run = await recordAttempt(runtime, run, operation, last);
  }

  if (last.retryAt !== undefined) return Math.max(0, last.retryAt - Date.now());
  if (last.outcome === 'failed') {
    const count = attempts.length > 1 ? ` after ${attempts.length} attempts` : '';
    return end(runtime, run, stage, { state: 'failed', reason: `not delivered${count}: ${last.error}` });
  }
  if (dispatch.mode === 'callback') return undefined;
  const text = JSON.stringify({ delivered: true, executionId: executionIdOf(run, operation) });
  return end(runtime, run, stage, { state: 'resolved', text, digest: hash(text).slice(0, 32) });
}

async function attempt(
  runtime: ForwarderRuntime,
  run: Run,
  stage: OpenStage,
  binding: Binding,
  earlier: number,
): Promise<Attempt> {
  const { operation, dispatch } = stage;
  const build = (): Promise<Buffer> => invocationBody(runtime, run, stage, binding);
  const body = await (dataBytes(run, stage) > LIMITS.handOffBytes ? inTurn(build) : build());
  const delivery = { executionId: executionIdOf(run, operation), traceparent: traceparentOf(run.traceId), body };
  const startedAt = Date.now();
  const receipt = await runtime.senderFor(binding.destination).deliver(delivery);
  const trial = { round: dispatch.round, earlier, startedAt, endedAt: Date.now(), random: Math.random() };
  const made = attemptOf(receipt, binding, trial);

  const fields = { ...runFields(run, operation), destination: binding.destination, status: made.status };
  if (made.outcome === 'delivered') {
    runtime.log.info('delivered', { ...fields, durationMs: made.durationMs });
  } else {
    runtime.count('DeliveryFailures');
    runtime.log.warn('not delivered', { ...fields, attempt: earlier + 1, error: made.error });
  }
  return made;
}

async function invocationBody(
  runtime: ForwarderRuntime,
  run: Run,
  { dispatch }: OpenStage,
  binding: Binding,
): Promise<Buffer> {
  const results = resultsOf(run, dispatch);
  const documents = readingOnce(runtime.documents);
  // A field that takes all inputs or all results, as the default ones do, travels as text and is never parsed.
  const whole = binding.fields.filter(({ path }) => path === 'inputs' || path === 'results');
  const paths = binding.fields.filter((field) => !whole.includes(field)).map(({ path }) => path);
  const textOf = async ({ name, path }: Field): Promise<[string, string]> => [
    name,
    await (path === 'inputs' ? documents.read(run.inputs) : resultsText(documents, run, results)),
  ];
  // Refuses before reading what is bound to be too large.
  if (whole.some(({ path }) => path === 'results'))
    assertInvocationSize([...results.values()].reduce((sum, result) => sum + sizeOf(result), 0));
  const [parseData, texts, signedUrl] = await Promise.all([
    readData(documents, run, results, paths),
    Promise.all(whole.map(textOf)),
    binding.includeSignedUrl
      ? runtime.objects.presign(runtime.mediaBucket, run.key, binding.signedUrlTtlMs)
      : undefined,
  ]);
  const callbackBaseUrl = dispatch.mode === 'callback' ? runtime.callbackBaseUrl : undefined;
  const invocation = buildInvocation({ run, binding, data: parseData(), callbackBaseUrl, signedUrl });
  return encodeInvocation(invocation, new Map(texts));
}

/** The stage was dispatched before its binding was deployed: it takes that binding's mode, and starts over. */
async function adopt({ runs }: Runtime, run: Run, stage: OpenStage, { completionMode }: Binding): Promise<number> {
  await runs.commitStage(run, { ...stage, dispatch: { ...stage.dispatch, mode: completionMode } });
  return 0;
}

function unbound({ tenant, workflow }: Run, operation: string): InputError {
  const audience = `organisation ${quote(tenant.organisationId)}, project ${quote(tenant.projectId)}, workflow ${quote(workflow.name)}`;
  return new InputError('no_binding', `no binding of ${operation} matches ${audience}; add one, and retry the stage`);
}

async function end(
  runtime: Runtime,
  seen: Run,
  { operation, dispatch }: OpenStage,
  answer: Answer,
): Promise<undefined> {
  const { run, won } = await settleStage(runtime, seen, { operation, round: dispatch.round }, answer);
  if (won) await wakeEngine(runtime, run);
  return undefined;
}
