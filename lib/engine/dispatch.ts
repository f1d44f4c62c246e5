import pLimit from 'p-limit';
import { queueFor, serviceOf } from '../config/bindings.ts';
import { isNamed, StageFailure } from '../contract/errors.ts';
import { executionIdOf, hash } from '../contract/identities.ts';
import { membersOf, objectText } from '../contract/json.ts';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import { MESSAGE_FORMAT } from '../contract/messages.ts';
import { writeRow } from '../delivery/backlog.ts';
import { laneGroup, shareAt } from '../delivery/shares.ts';
import { filingOf } from '../media/artifacts.ts';
import { runFields } from '../platform/telemetry.ts';
import { dataBytes, resultsText } from '../runs/data.ts';
import { plannedStage } from '../runs/plans.ts';
import { previousText } from '../runs/previous.ts';
import { type Dispatch, type OpenStage, type Run, resultsOf } from '../workflow/run.ts';
import type { EngineBackend } from './backend.ts';
import { notDeployed } from './reconcile.ts';

/** A dispatch to an internal stage holds the whole run in memory, several times over, so large ones take turns. */
const inTurn = pLimit(1);

/** Sends a committed dispatch. Throws a StageFailure when it can never be sent. */
export async function sendDispatch(runtime: EngineBackend, run: Run, stage: OpenStage): Promise<void> {
  if (stage.held) return writeRow(runtime, run, stage);
  const { operation, dispatch } = stage;
  const deployed = queueFor(runtime.config, operation);
  const queue = deployed ?? (await plannedStage(runtime.documents, run, operation))?.queue ?? operation;
  const executionId = executionIdOf(run, operation);
  const send = async (): Promise<void> =>
    runtime.queues.send(queue, {
      body: await dispatchText(runtime, run, stage),
      group: groupOf(runtime, run, stage),
      deduplicationId: hash(executionId, String(run.startedAt), sendingName(dispatch)),
    });
  try {
    await (dispatch.mode === 'internal' && dataBytes(run, stage) > LIMITS.handOffBytes ? inTurn(send) : send());
  } catch (error) {
    if (deployed || !isNamed(error, 'QueueDoesNotExist', 'AccessDenied', 'AccessDeniedException')) throw error;
    throw new StageFailure('not_deployed', notDeployed(operation));
  }
  runtime.log.debug('stage dispatched', runFields(run, operation));
}

/** Tells apart the messages that a stage needs in its life: one for each round, and one after each silence. */
export function sendingName({ round, again }: Dispatch): string {
  return again ? `${round}.${again.count}` : String(round);
}

function groupOf({ config }: EngineBackend, run: Run, { operation, dispatch }: OpenStage): string {
  const { destination, lane } = dispatch;
  if (destination !== undefined && lane !== undefined) return laneGroup(shareAt(config, destination, run.tenant), lane);
  const executionId = executionIdOf(run, operation);
  // A later message must not wait behind an earlier one that is still backing off.
  return sendingName(dispatch) === '1' ? executionId : `${executionId}.${sendingName(dispatch)}`;
}

/** The WorkflowRun. The forwarder reads what it needs from the store, so its message has no documents. */
async function dispatchText(runtime: EngineBackend, run: Run, stage: OpenStage): Promise<string> {
  const { documents, mediaBucket } = runtime;
  const { operation, dispatch } = stage;
  const { runId, workflow, origin, sourceRef, key, recordingTimestamp, traceId, tenant, device } = run;
  const envelope = {
    ...{ operation, runId, workflowId: workflow.id, workflowName: workflow.name, origin, sourceRef },
    ...{ key, recordingTimestamp, traceId, user: tenant, device },
    stagewire: { format: MESSAGE_FORMAT, round: dispatch.round },
  };
  if (dispatch.mode !== 'internal') return JSON.stringify(envelope);

  if (dataBytes(run, stage) > LIMITS.runDataBytes) {
    throw new StageFailure(
      'too_large',
      `the run's inputs and results are over the limit of ${formatBytes(LIMITS.runDataBytes)} for an internal stage; ` +
        'have earlier stages return references to large data',
    );
  }
  // A long plan is an object, which is not fetched for an operation without parameters.
  const hasParams = typeof run.plan === 'string' || serviceOf(runtime.config, operation)?.params;
  const [inputs, seen, previous, planned] = await Promise.all([
    documents.read(run.inputs),
    // A result that the hand-off brought under its name would come back in the reply, as if the stage had written it.
    resultsText(documents, run, resultsOf(run, dispatch), operation),
    previousText(runtime, run, stage),
    hasParams ? plannedStage(documents, run, operation) : undefined,
  ]);
  const members = membersOf({
    ...envelope,
    stagewire: { ...envelope.stagewire, filing: filingOf(run) },
    params: planned?.params,
    storage: { uri: `s3://${mediaBucket}` },
  });
  if (previous !== undefined) members.push(['previous', previous]);
  return objectText([...members, ['inputs', inputs], ['results', seen]]);
}
