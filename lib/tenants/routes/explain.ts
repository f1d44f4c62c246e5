import { objectIn } from '../../api/body.ts';
import { json } from '../../api/http.ts';
import type { ApiRuntime, Call, Handler } from '../../api/router.ts';
import { requireProject, requireTenant } from '../../api/tenancy.ts';
import { InputError, Refusal } from '../../contract/errors.ts';
import { type HandOff, parseHandOff, tenantFrom } from '../../contract/hand-off.ts';
import type { Tenant } from '../../contract/identities.ts';
import { ALL_PROJECTS } from '../../contract/identities.ts';
import { isObject, type JsonObject, member, parseJson } from '../../contract/json.ts';
import { LIMITS } from '../../contract/limits.ts';
import { quote } from '../../contract/text.ts';
import { recordingKey } from '../../runs/item.ts';
import { listAcross } from '../../runs/listing.ts';
import { hasExpired, type RunHead } from '../../workflow/run.ts';
import { definitionIn } from '../workflows/view.ts';
import { checkDraft, invalidWorkflow } from './drafts.ts';

export type RecordingView = Pick<RunHead, 'key' | 'recordingTimestamp' | 'device' | 'tenant'>;

const RECENT_RUNS = 100;
const RUNS_OF_RECORDING = 20;
const DRAFT_KEY = 'draft';

/** The recordings of the latest runs, to try a draft on. A token for workflows need not be one that reads runs. */
export const listRecordings: Handler = async ({ runIndex, tenantList }, call) => {
  const own = requireTenant(call);
  const projects = call.allProjects ? await tenantList.projects(own.organisationId) : [own];
  const { runs } = await listAcross(runIndex, projects, {}, { limit: RECENT_RUNS });
  const recordings = runs.map(({ key, recordingTimestamp, device, tenant }): [string, RecordingView] => [
    recordingKey(tenant, key),
    { key, recordingTimestamp, device, tenant },
  ]);
  return json(200, { recordings: [...new Map(recordings).values()] });
};

export const explainWorkflow: Handler = async (runtime, call) => {
  const { config, devices } = runtime;
  const body = objectIn(call.request.text(LIMITS.handOffBytes + LIMITS.tenantWorkflowBytes));
  if (!isObject(body.definition) || (typeof body.key === 'string') === isObject(body.handOff)) {
    throw new InputError('invalid_request', "send definition, and either a recording's key or a handOff");
  }
  // An answer that is sent back has the key from which its id comes.
  const key = typeof body.definition.key === 'string' ? body.definition.key : DRAFT_KEY;
  const draft = { tenant: requireTenant(call), key, definition: definitionIn(body.definition) };
  const { workflow, problems, warnings } = await checkDraft(config, draft);
  if (!workflow) return invalidWorkflow(problems);

  const handOff =
    typeof body.key === 'string'
      ? await recorded(runtime, call, body.key)
      : parseHandOff(JSON.stringify(body.handOff), { tenant: projectOf(body.handOff, draft.tenant) });
  const device = await devices.complete(handOff.tenant, handOff.device);
  const { explainDraft } = await import('../../engine/explain.ts');
  const [explanation] = await explainDraft(config, workflow, { ...handOff, device }, Date.now());
  return json(200, { ...explanation, warnings });
};

/** An organisation's draft is tried in the project that the hand-off names, whose devices then apply. */
function projectOf(handOff: unknown, tenant: Tenant): Tenant {
  if (tenant.projectId !== ALL_PROJECTS) return tenant;
  const projectId = member(member(handOff, 'user'), 'projectId') ?? null;
  return tenantFrom({ organisationId: tenant.organisationId, projectId });
}

/** The hand-off that a recording came with, as one of its runs has kept it. */
async function recorded({ runIndex, runs, documents }: ApiRuntime, call: Call, key: string): Promise<HandOff> {
  const tenant = requireProject(call);
  const listed = await runIndex.ofRecording(recordingKey(tenant, key), RUNS_OF_RECORDING);
  const kept = (await runs.getAll(listed)).flatMap((each) => (each && !hasExpired(each, Date.now()) ? each : []));
  const run = kept.find(({ origin }) => origin === 'automatic') ?? kept[0];
  if (!run) {
    throw new Refusal(
      'recording_not_found',
      `this project has no run on ${quote(key)}; name another, or send a handOff`,
    );
  }
  const [inputs = {}, results = {}] = await Promise.all(
    [run.inputs, run.givenResults ?? '{}'].map(async (each) => parseJson(await documents.read(each)) as JsonObject),
  );
  const { recordingTimestamp, device } = run;
  return { origin: 'automatic', tenant, key, recordingTimestamp, device, inputs, results };
}
