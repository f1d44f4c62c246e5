import { auditCall } from '../api/audit.ts';
import { requireRun } from '../api/auth.ts';
import { getConsole } from '../api/console.ts';
import { json } from '../api/http.ts';
import { servePublic } from '../api/public-files.ts';
import { readListing } from '../api/query.ts';
import type { ApiRuntime, Handlers } from '../api/router.ts';
import { requireProject, requireTenant } from '../api/tenancy.ts';
import { Refusal } from '../contract/errors.ts';
import { type Tenant, tenantWorkflowId } from '../contract/identities.ts';
import { RESPONSE_BUDGET } from '../contract/limits.ts';
import { quote } from '../contract/text.ts';
import { holdCauses } from '../delivery/hold-causes.ts';
import { claimInvocations } from '../delivery/routes/claim.ts';
import * as control from '../delivery/routes/control.ts';
import { getDelivery, listDeliveries, retryDelivery } from '../delivery/routes/deliveries.ts';
import * as destinations from '../delivery/routes/destinations.ts';
import { getOverview } from '../delivery/routes/overview.ts';
import { testDestination } from '../delivery/routes/test-destination.ts';
import { MARKER_FILTERS, parseMarkerFilter, searchMarkers } from '../media/markers.ts';
import * as devices from '../media/routes/devices.ts';
import { eraseMedia } from '../media/routes/erase.ts';
import { getMedia } from '../media/routes/media.ts';
import { getMediaUrl } from '../media/routes/media-url.ts';
import { parseRunFilter, RUN_FILTERS } from '../runs/filter.ts';
import { listAcross } from '../runs/listing.ts';
import { cancelRun, retryStage } from '../runs/manage.ts';
import { listedViews } from '../runs/reasons.ts';
import { replayRun } from '../runs/routes/replay-run.ts';
import { startRuns } from '../runs/routes/start-runs.ts';
import { runViewText, summaryView } from '../runs/view.ts';
import { explainWorkflow, listRecordings } from '../tenants/routes/explain.ts';
import * as tenants from '../tenants/routes/tenants.ts';
import * as tokens from '../tenants/routes/tokens.ts';
import * as workflows from '../tenants/routes/workflows.ts';
import { runAsSeenBy } from '../tenants/workflows/sight.ts';
import type { Workflow } from '../workflow/definition.ts';
import { findWorkflow } from '../workflow/opening.ts';
import { resultsOf } from '../workflow/run.ts';

/** A filter names a workflow by its id, key or name. The runs of a tenant's deleted one are still found by its key. */
async function workflowIdFor({ config, tenantWorkflows }: ApiRuntime, tenant: Tenant, wanted: string): Promise<string> {
  const among = (known: readonly Workflow[]): string | undefined =>
    (findWorkflow(known, wanted) ?? known.find(({ name }) => name === wanted))?.id;
  const found = among(config.workflows) ?? among(await tenantWorkflows.of(tenant, { fresh: true }));
  return (
    found ?? (config.tenantWorkflows && !/^[0-9a-f]{24}$/.test(wanted) ? tenantWorkflowId(tenant, wanted) : wanted)
  );
}

/** Every route but a worker's. */
export const apiHandlers: Handlers<'api'> = {
  startRuns,
  replayRun,
  eraseMedia,
  getMedia,
  getMediaUrl,
  ...destinations,
  ...control,
  listDeliveries,
  getDelivery,
  retryDelivery,
  ...tenants,
  testDestination,
  getOverview,
  claimInvocations,
  ...tokens,
  ...devices,
  ...workflows,
  explainWorkflow,
  listRecordings,
  getOpenApi: servePublic('getOpenApi'),
  getConsole,

  async listRuns(runtime, call) {
    const { runIndex } = runtime;
    const { given, page } = readListing(call.request, RUN_FILTERS);
    const filter = parseRunFilter(given, Date.now());
    const tenant = requireTenant(call);
    const workflowId = filter.workflowId && (await workflowIdFor(runtime, tenant, filter.workflowId));
    const projects = call.allProjects ? await runtime.tenantList.projects(tenant.organisationId) : [tenant];
    const { runs, nextCursor } = await listAcross(runIndex, projects, { ...filter, workflowId }, page);
    return json(200, { runs: await listedViews(runtime, runs), nextCursor: nextCursor ?? null });
  },

  async listMarkers(runtime, call) {
    const { given, page } = readListing(call.request, MARKER_FILTERS);
    return json(200, await searchMarkers(runtime, requireProject(call), parseMarkerFilter(given, Date.now()), page));
  },

  async getRun(runtime, call) {
    const [run, { config, documents }] = [requireRun(call), runtime];
    const causes = await holdCauses(runtime, run, config.listings);
    const seen = await runAsSeenBy(call.token, run, runtime);
    return { status: 200, body: await runViewText(documents, seen, { config, causes }, RESPONSE_BUDGET) };
  },

  async getResult(runtime, call) {
    const result = resultsOf(await runAsSeenBy(call.token, requireRun(call), runtime)).get(call.operation);
    if (result === undefined)
      throw new Refusal('result_not_found', `${quote(call.operation)} has no result on this run`);
    return { status: 200, body: await runtime.documents.read(result) };
  },

  async retryStage(runtime, call) {
    const run = await retryStage(runtime, requireRun(call), call.operation);
    auditCall(call, { action: 'run.retried', ...run.tenant, subject: run.runId, detail: call.operation });
    return json(202, summaryView(run));
  },

  async cancelRun(runtime, call) {
    const seen = requireRun(call);
    const run = await cancelRun(runtime, seen);
    if (seen.state === 'running') auditCall(call, { action: 'run.cancelled', ...run.tenant, subject: run.runId });
    return json(200, summaryView(run));
  },
};
