import { auditCall } from '../../api/audit.ts';
import { requireRun } from '../../api/auth.ts';
import { settingsIn } from '../../api/body.ts';
import { json } from '../../api/http.ts';
import type { ApiRuntime, Handler } from '../../api/router.ts';
import { isForwarded } from '../../config/bindings.ts';
import type { RuntimeConfig } from '../../config/config.ts';
import { InputError, Refusal } from '../../contract/errors.ts';
import { manualRunId } from '../../contract/identities.ts';
import { type JsonObject, parseJson } from '../../contract/json.ts';
import { quote } from '../../contract/text.ts';
import { validate } from '../../contract/validation.ts';
import { beginErasure, erasePass } from '../../engine/erasure.ts';
import { launchableBy, openRuns } from '../../engine/open.ts';
import { placeOf } from '../../media/entries.ts';
import type { Workflow } from '../../workflow/definition.ts';
import { DEFAULT_LABEL, replayLaunch, replaySchema } from '../../workflow/replay.ts';
import { handedOffAt, type Run } from '../../workflow/run.ts';

const MAX_BODY_BYTES = 16_384;

/** Launches a workflow as a trial, on the recording and the inputs of an earlier run. */
export const replayRun: Handler = async (runtime, call) => {
  const { config, documents, replays } = runtime;
  const body = validate(replaySchema, settingsIn(call.request, MAX_BODY_BYTES), 'invalid_replay');
  const { workflowId, label = DEFAULT_LABEL } = body;
  const source = requireRun(call);
  const workflow = await launchableBy(runtime, source.tenant, workflowId);
  const replay = { label, deliver: deliveredBy(config, workflow, body.deliver) };
  const { tenant, key, recordingTimestamp, device, sourceRef } = source;
  const launch = replayLaunch(workflowId, label, key);
  const started = { runs: [{ runId: manualRunId(tenant, launch), workflowId: workflow.id }] };
  if (body.dryRun) return json(200, started);

  const now = Date.now();
  if (await isErased(runtime, source)) throw erased();
  const inputs = parseJson(await documents.read(source.inputs)) as JsonObject;
  const handOff = { workflowId, tenant, key, recordingTimestamp, device, sourceRef, inputs, results: {} };
  // A run can take until its own expiry to write its blocks.
  await replays.note(
    { label, tenant, key, at: now },
    config.blockRetentionMs && config.blockRetentionMs + config.retentionMs,
  );
  await openRuns(runtime, { origin: 'manual', ...handOff }, { launch, sentAt: now, now, replay }, () => undefined);
  // An erasure that began meanwhile may have taken this launch for a later hand-off.
  if (await isErased(runtime, source)) {
    await erasePass(runtime, await beginErasure(runtime, { ...placeOf(tenant, key), replay: label }));
    throw erased();
  }
  const detail = `${workflow.name}, label ${label}, delivering ${replay.deliver.join(' ') || 'nothing'}`;
  auditCall(call, { action: 'run.replayed', ...tenant, subject: source.runId, detail });
  return json(202, started);
};

/** Whether a customer is called is never left to a default. */
function deliveredBy(config: RuntimeConfig, { name, stages }: Workflow, deliver: string[] | undefined): string[] {
  const forwarded = stages.map(({ operation }) => operation).filter((operation) => isForwarded(config, operation));
  const choice = `${quote(name)} forwards ${forwarded.join(', ') || 'nothing'}`;
  if (!deliver && forwarded.length > 0) {
    throw new InputError('invalid_replay', `deliver is missing; ${choice}, so name those to call, or none`);
  }
  const unknown = deliver?.find((operation) => !forwarded.includes(operation));
  if (unknown !== undefined) throw new InputError('invalid_replay', `deliver names ${quote(unknown)}, but ${choice}`);
  return [...new Set(deliver)];
}

async function isErased({ purges }: ApiRuntime, run: Run): Promise<boolean> {
  return (await purges.covering(run.tenant, placeOf(run.tenant, run.key).recording)) >= handedOffAt(run);
}

function erased(): Refusal {
  return new Refusal('run_not_found', "the run's recording has been erased");
}
