import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { SECOND } from '../contract/duration.ts';
import { DeadLetter, isNamed } from '../contract/errors.ts';
import { executionIdOf, organisationShare } from '../contract/identities.ts';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import { parseMessage } from '../contract/messages.ts';
import { handleBatch, type Received } from '../platform/batch.ts';
import { lazy } from '../platform/clients.ts';
import { createObjects } from '../platform/objects.ts';
import { createQueues, type Queues } from '../platform/queues.ts';
import type { Objects } from '../platform/s3.ts';
import { stackOf } from '../platform/stack-trace.ts';
import { createTelemetry, type Telemetry } from '../platform/telemetry.ts';
import { queueNames, STAGE_MARGIN_MS, variable } from '../platform/variables.ts';
import { parseNative, stringifyNative } from './native-json.ts';
import { channelOf, PermanentError } from './output.ts';
import { reasonOf } from './reason.ts';
import { guardAgainstCrashes } from './stage-crashes.ts';
import { awsSources, folderPrefixUntil } from './stage-sources.ts';
import { openToolbox } from './stage-tools.ts';
import { type Turn, turnOf, withTurn } from './stage-turn.ts';
import { STAGE_WORK, type StageContext, type StageFunction } from './stage-work.ts';
import type { WorkflowRun } from './types.ts';

export { PermanentError } from './output.ts';
export type { StageContext, StageFunction } from './stage-work.ts';
export type * from './types.ts';

export interface StageOptions {
  /**
   * How often a function that throws is tried before its stage fails, up to 10.
   * @default 3
   */
  readonly attempts?: number;
}

type Tools = Telemetry & { readonly queues: Queues; readonly objects: Objects };

/** Turns a function from a run to its output into the Lambda handler of an internal stage. */
export function defineStage(
  work: StageFunction,
  { attempts = 3 }: StageOptions = {},
): (event: SQSEvent, context: Context) => Promise<SQSBatchResponse> {
  if (!Number.isInteger(attempts) || attempts < 1 || attempts > 10)
    throw new RangeError('attempts must be from 1 to 10');
  // Made on first use, so that a test can import a stage's file outside Lambda.
  const handler = lazy(() => {
    const telemetry = createTelemetry();
    const objects = createObjects({});
    const queues = createQueues(queueNames(), variable('documentsBucket'), objects, {});
    const tools = { ...telemetry, queues, objects };
    return telemetry.handler((event: SQSEvent, context) =>
      handleBatch(event, tools, (message) => runStage(tools, work, attempts, message, context)),
    );
  });
  return Object.assign((event: SQSEvent, context: Context) => handler()(event, context), { [STAGE_WORK]: work });
}

async function runStage(
  { queues, objects, log }: Tools,
  work: StageFunction,
  attempts: number,
  received: Received,
  lambda: Context,
): Promise<number | undefined> {
  const { id, body, queue } = received;
  const message = parseMessage(body);
  if (message.kind !== 'stage') throw new DeadLetter('invalid_message', 'this belongs on the workflows queue');
  const { operation, runId, tenant, round } = message;
  const run = { params: {}, ...(parseNative(body) as object) } as WorkflowRun;
  const { attempt, notBefore, artifacts: stored } = turnOf(run);
  if (notBefore > Date.now()) return notBefore - Date.now();
  const executionId = executionIdOf({ tenant, runId, workflow: { id: run.workflowId } }, operation);
  const ids = { traceId: run.traceId, runId, ...tenant, operation, executionId };
  const guarded = await guardAgainstCrashes(objects, received);
  const controller = new AbortController();
  const { signal } = controller;
  const deadline = Date.now() + lambda.getRemainingTimeInMillis();
  const toolbox = openToolbox(awsSources(objects, run, signal), {
    key: run.key,
    folderPrefix: () => folderPrefixUntil(deadline),
    stored,
  });
  const artifacts = (): Turn['artifacts'] => (toolbox.stored.size > 0 ? Object.fromEntries(toolbox.stored) : undefined);
  const address = () => ({
    operation,
    runId,
    traceId: run.traceId,
    user: tenant,
    stagewire: { round, artifacts: artifacts() },
  });

  let reply: string;
  try {
    // The engine answers this by dispatching the stage again, with the run's data.
    if (run.inputs === undefined) throw new PermanentError('the dispatch was meant for a binding, and holds no data');
    const context: StageContext = {
      ...toolbox.tools,
      ...{ executionId, attempt, signal },
      log: (text, fields) => log.info(text, { ...fields, ...ids }),
    };
    const output = await guarded(() =>
      withinTime(deadline - STAGE_MARGIN_MS - Date.now(), controller, async () => {
        try {
          return await work(run, context);
        } finally {
          await toolbox.settled();
        }
      }),
    ).finally(toolbox.close);
    const channel = channelOf(output ?? undefined);
    reply = stringifyNative({
      ...address(),
      ...('result' in channel ? { results: { [operation]: channel.result } } : channel),
    });
    if (Buffer.byteLength(reply) > LIMITS.messageBytes) {
      throw new PermanentError(`the output is over the limit of ${formatBytes(LIMITS.outputBytes)}`);
    }
  } catch (error) {
    const reason = reasonOf(error) || 'the stage threw an empty error';
    log.warn('stage threw', { ...ids, attempt, error: reason, stack: stackOf(error) });
    if (attempt < attempts && !isNamed(error, 'PermanentError')) {
      const next = {
        attempt: attempt + 1,
        notBefore: Date.now() + SECOND * 2 ** (attempt - 1),
        artifacts: artifacts(),
      };
      await queues.send(queue, { body: withTurn(body, next), group: executionId, deduplicationId: id });
      return undefined;
    }
    reply = JSON.stringify({ ...address(), failure: { reason } });
  }
  await queues.send(queues.runs, { body: reply, group: organisationShare(tenant) });
  return undefined;
}

/** Gives up early enough to report the failure before Lambda stops the function. */
async function withinTime<T>(milliseconds: number, controller: AbortController, work: () => Promise<T>): Promise<T> {
  const { promise: overdue, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(() => {
    const error = new Error("the handler did not finish in time; raise its service's handlerTimeout");
    reject(error);
    controller.abort(error);
  }, milliseconds);
  try {
    return await Promise.race([overdue, work()]);
  } finally {
    clearTimeout(timer);
  }
}
