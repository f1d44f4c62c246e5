import { requireRun } from '../../api/auth.ts';
import { getConsole } from '../../api/console.ts';
import { json } from '../../api/http.ts';
import { servePublic } from '../../api/public-files.ts';
import type { Handlers } from '../../api/router.ts';
import { requireProject } from '../../api/tenancy.ts';
import { Refusal } from '../../contract/errors.ts';
import { RESPONSE_BUDGET } from '../../contract/limits.ts';
import { quote } from '../../contract/text.ts';
import { claimInvocations } from '../../delivery/routes/claim.ts';
import * as control from '../../delivery/routes/control.ts';
import * as destinations from '../../delivery/routes/destinations.ts';
import { getOverview } from '../../delivery/routes/overview.ts';
import { testDestination } from '../../delivery/routes/test-destination.ts';
import { MARKER_FILTERS, parseMarkerFilter, searchMarkers } from '../../media/markers.ts';
import { getMedia } from '../../media/routes/media.ts';
import { parseRunFilter, RUN_FILTERS } from '../../runs/filter.ts';
import { withCurrentHolds } from '../../runs/holds.ts';
import { cancelRun, retryStage } from '../../runs/manage.ts';
import { listedViews } from '../../runs/reasons.ts';
import { startRuns } from '../../runs/routes/start-runs.ts';
import { runViewText, summaryView } from '../../runs/view.ts';
import * as tokens from '../../tenants/routes/tokens.ts';
import { findWorkflow } from '../../workflow/opening.ts';
import { resultsOf } from '../../workflow/run.ts';
import { getMediaUrl } from './media-url.ts';
import { readListing } from './query.ts';

/** Every route but a worker's. */
export const apiHandlers: Handlers<'api'> = {
  startRuns,
  getMedia,
  getMediaUrl,
  ...destinations,
  ...control,
  testDestination,
  getOverview,
  claimInvocations,
  ...tokens,
  getOpenApi: servePublic('getOpenApi'),
  getConsole,

  async listRuns(runtime, call) {
    const { config, runIndex } = runtime;
    const { given, page } = readListing(call.request, RUN_FILTERS);
    const filter = parseRunFilter(given, Date.now());
    const { workflowId: wanted = '' } = filter;
    const workflow = findWorkflow(config.workflows, wanted) ?? config.workflows.find(({ name }) => name === wanted);
    const workflowId = filter.workflowId && (workflow?.id ?? wanted);
    const { runs, nextCursor } = await runIndex.list(requireProject(call), { ...filter, workflowId }, page);
    return json(200, { runs: await listedViews(runtime, runs), nextCursor: nextCursor ?? null });
  },

  async listMarkers(runtime, call) {
    const { given, page } = readListing(call.request, MARKER_FILTERS);
    return json(200, await searchMarkers(runtime, requireProject(call), parseMarkerFilter(given, Date.now()), page));
  },

  async getRun(runtime, call) {
    const run = await withCurrentHolds(runtime, requireRun(call), runtime.config.listings);
    return { status: 200, body: await runViewText(runtime.documents, run, RESPONSE_BUDGET, runtime.config) };
  },

  async getResult({ documents }, call) {
    const result = resultsOf(requireRun(call)).get(call.operation);
    if (result === undefined)
      throw new Refusal('result_not_found', `${quote(call.operation)} has no result on this run`);
    return { status: 200, body: await documents.read(result) };
  },

  retryStage: async (runtime, call) =>
    json(202, summaryView(await retryStage(runtime, requireRun(call), call.operation))),

  cancelRun: async (runtime, call) => json(200, summaryView(await cancelRun(runtime, requireRun(call)))),
};
