import { Refusal } from '../../contract/errors.ts';
import { RESPONSE_BUDGET } from '../../contract/limits.ts';
import { quote } from '../../contract/text.ts';
import { parsePageSize, parseRunFilter } from '../../runs/filter.ts';
import { cancelRun, retryStage } from '../../runs/manage.ts';
import { runViewText, summaryView } from '../../runs/view.ts';
import { findWorkflow } from '../../workflow/opening.ts';
import { resultsOf } from '../../workflow/run.ts';
import { requireRun } from './auth.ts';
import { claimInvocations } from './claim.ts';
import * as control from './destination-control.ts';
import * as destinations from './destinations.ts';
import { json } from './http.ts';
import { getMedia } from './media.ts';
import { getMediaUrl } from './media-url.ts';
import { getOverview } from './overview.ts';
import { servePublic } from './public-files.ts';
import type { Handlers } from './router.ts';
import { startRuns } from './start-runs.ts';
import { requireProject } from './tenancy.ts';
import { testDestination } from './test-destination.ts';
import * as tokens from './tokens.ts';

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
  getConsole: servePublic('getConsole'),

  async listRuns({ config, runIndex }, call) {
    const { query } = call.request;
    const filter = parseRunFilter(Object.fromEntries(query), Date.now());
    const { workflowId: wanted = '' } = filter;
    const workflow = findWorkflow(config.workflows, wanted) ?? config.workflows.find(({ name }) => name === wanted);
    const workflowId = filter.workflowId && (workflow?.id ?? wanted);
    const page = { limit: parsePageSize(query.get('limit')), cursor: query.get('cursor') || undefined };
    const { runs, nextCursor } = await runIndex.list(requireProject(call), { ...filter, workflowId }, page);
    return json(200, { runs: runs.map(summaryView), nextCursor: nextCursor ?? null });
  },

  getRun: async ({ documents, config }, call) => ({
    status: 200,
    body: await runViewText(documents, requireRun(call), RESPONSE_BUDGET, config),
  }),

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
