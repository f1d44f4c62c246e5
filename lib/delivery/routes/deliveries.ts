import { auditCall } from '../../api/audit.ts';
import { json } from '../../api/http.ts';
import { readListing } from '../../api/query.ts';
import type { ApiRuntime, Call, Handler } from '../../api/router.ts';
import { bindingFor } from '../../config/bindings.ts';
import { InputError, Refusal, StageFailure } from '../../contract/errors.ts';
import { isRunId } from '../../contract/identities.ts';
import { membersOf, objectText } from '../../contract/json.ts';
import { RESPONSE_BUDGET, responseCost } from '../../contract/limits.ts';
import type { Listing } from '../../destinations/listing.ts';
import { parseRunFilter, parseState } from '../../runs/filter.ts';
import { retryStage } from '../../runs/manage.ts';
import { hasExpired, type Run, type Stage, stageOf } from '../../workflow/run.ts';
import { isForwardedStage } from '../../workflow/setbacks.ts';
import { tryNow } from '../control.ts';
import { invocationBody } from '../invocation.ts';
import { deliveryView, listDeliveries as list } from '../log.ts';
import { servedBy, stagesAt } from '../served.ts';
import { DELIVERY_STATES } from '../state-names.ts';
import { namedDestination } from './named-destination.ts';

export const listDeliveries: Handler = async (runtime, call) => {
  const { listing } = await namedDestination(runtime, call);
  const { given, page } = readListing(call.request, ['key', 'device', 'state', 'since', 'until']);
  const state = parseState(given.state, DELIVERY_STATES);
  const { key, device, since, until } = parseRunFilter({ ...given, state: undefined }, Date.now());
  return json(200, await list(runtime, listing, { key, device, since, until, state }, page));
};

export function maySeeVideo({ token }: Call): boolean {
  return token.operator === true || token.scopes.includes('media.read');
}

/** A destination's stage in one run. Where the run's id leaves a choice, `projectId` or `stage` in the query makes it. */
export async function namedDelivery(
  runtime: ApiRuntime,
  { request: { query } }: Call,
  listing: Listing,
  runId: string,
): Promise<{ run: Run; stage: Stage }> {
  const runs = await servedBy(runtime, listing, isRunId(runId) ? await runtime.runs.withId(runId) : []);
  const [found, another] = runs
    .filter(
      (run) =>
        !hasExpired(run, Date.now()) && (query.get('projectId') || run.tenant.projectId) === run.tenant.projectId,
    )
    .flatMap((run) => stagesAt(runtime.config, listing, run).map((stage) => ({ run, stage })))
    .filter(({ stage }) => (query.get('stage') || stage.operation) === stage.operation);
  if (!found) throw new Refusal('delivery_not_found', 'no stage of that run has gone to this destination');
  if (another)
    throw new InputError('invalid_query', 'the run has several deliveries here; name one with ?projectId= or ?stage=');
  return found;
}

export const getDelivery: Handler = async (runtime, call) => {
  const { listing } = await namedDestination(runtime, call);
  const { run, stage } = await namedDelivery(runtime, call, listing, call.parameters.runId ?? '');
  const members = new Map(membersOf(await deliveryView(runtime, run, stage)));
  const parts = {
    output: stage.state === 'resolved' ? await runtime.documents.read(stage.result) : 'null',
    invocation: await invocationOf(runtime, call, run, stage),
  };
  const omitted: string[] = [];
  let room = RESPONSE_BUDGET - responseCost(objectText(members));
  for (const [name, text] of Object.entries(parts)) {
    const fits = responseCost(text) <= room;
    members.set(name, fits ? text : 'null');
    if (fits) room -= responseCost(text);
    else omitted.push(name);
  }
  if (omitted.length > 0) members.set('omitted', JSON.stringify(omitted));
  return { status: 200, body: objectText(members) };
};

/** It is built again from the allow-list. A stage that was skipped has none, and neither has one that lacks a required field. */
async function invocationOf(runtime: ApiRuntime, call: Call, run: Run, stage: Stage): Promise<string> {
  const binding = bindingFor(runtime.config, run, stage.operation);
  if (!binding || !isForwardedStage(stage)) return 'null';
  const signs = maySeeVideo(call);
  if (signs && binding.includeSignedUrl)
    auditCall(call, { action: 'media.urlSigned', ...run.tenant, subject: run.key });
  try {
    return String(
      await invocationBody(runtime, run, stage, { binding, signs, callbackBaseUrl: runtime.callbackBaseUrl }),
    );
  } catch (error) {
    if (error instanceof StageFailure) return 'null';
    throw error;
  }
}

export const retryDelivery: Handler = async (runtime, call) => {
  const { listing } = await namedDestination(runtime, call);
  const { run: seen, stage } = await namedDelivery(runtime, call, listing, call.parameters.runId ?? '');
  const run = await retryStage(runtime, seen, stage.operation);
  auditCall(call, { action: 'run.retried', ...run.tenant, subject: run.runId, detail: stage.operation });
  if ((await runtime.states.get(listing)).flow.breaker.state === 'open') await tryNow(runtime, listing);
  return json(202, await deliveryView(runtime, run, stageOf(run, stage.operation) ?? stage));
};
