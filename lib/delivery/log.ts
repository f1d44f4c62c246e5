import { encodeCursor } from '../contract/cursors.ts';
import { ALL_PROJECTS, type Tenant } from '../contract/identities.ts';
import { fileDestinationId } from '../destinations/directory.ts';
import type { Listing } from '../destinations/listing.ts';
import { readAttempts } from '../runs/attempts.ts';
import { listedKey } from '../runs/item.ts';
import { listAcross, listedIn, type RunFilter } from '../runs/listing.ts';
import { type AttemptView, attemptView } from '../runs/view.ts';
import { hasEnded, hasExpired, type Run, type Stage } from '../workflow/run.ts';
import type { DeliveryBackend } from './backend.ts';
import { positionOf } from './health/setbacks.ts';
import { servedBy, setbacksAt, stagesAt } from './served.ts';
import type { DELIVERY_STATES } from './state-names.ts';

// The delivery log is a view of runs, and costs no write. It shows of a run only what its invocation would.

export interface DeliveryView {
  runId: string;
  organisationId: string;
  projectId: string;
  operation: string;
  key: string;
  device: { key?: string; name?: string };
  workflow: { id: string; name: string };
  /** For a stage that was skipped, when its run began. */
  dispatchedAt: string;
  endedAt?: string;
  state: (typeof DELIVERY_STATES)[number];
  /** Why it did not resolve. */
  reason: string | null;
  attempts: AttemptView[];
}

/** Times are those of a run's start. */
export type DeliveryFilter = Pick<RunFilter, 'key' | 'device' | 'since' | 'until'> & {
  readonly state?: DeliveryView['state'];
};

export interface DeliveryPage {
  deliveries: DeliveryView[];
  nextCursor: string | null;
}

/** Bounds the work of one request whose filter matches few runs. */
const READS_PER_PAGE = 5;
const RUNS_PER_READ = 100;
/** A list shows a stage's last attempts, and the delivery by itself all. */
const ATTEMPTS_LISTED = 20;

export async function deliveryView({ documents }: DeliveryBackend, run: Run, stage: Stage): Promise<DeliveryView> {
  const { runId, tenant, key, device, workflow, startedAt } = run;
  const attempts = await readAttempts(documents, run, stage.operation);
  const dispatch = 'dispatch' in stage ? stage.dispatch : undefined;
  const isDelivered =
    attempts.findLast(({ round, free }) => round === dispatch?.round && !free)?.outcome === 'delivered';
  const state = stage.state === 'dispatched' ? (isDelivered ? 'delivered' : 'waiting') : stage.state;
  return {
    ...{ runId, ...tenant, operation: stage.operation, key, workflow, state },
    device: { key: device.deviceKey, name: device.deviceName },
    dispatchedAt: new Date(dispatch?.at ?? startedAt).toISOString(),
    endedAt: hasEnded(stage) ? new Date(stage.endedAt).toISOString() : undefined,
    // The reason of any other stage is why it fired, which quotes the run's inputs and other stages' results.
    reason: ['waiting', 'dispatched', 'resolved'].includes(stage.state) ? null : (stage.reason ?? null),
    attempts: attempts.map(attemptView),
  };
}

/** A place in a listing, and the stages that it may stand for. */
interface Lead {
  readonly runId: string;
  readonly tenant: Tenant;
  readonly operation?: string;
  readonly position: string;
}

type Source = (cursor: string | undefined, limit: number) => Promise<{ leads: Lead[]; next?: string }>;

/** Newest first. Failures come from the destination's setbacks, so they are found without reading other runs. */
export async function listDeliveries(
  backend: DeliveryBackend,
  listing: Listing,
  filter: DeliveryFilter,
  { limit, cursor: given }: { limit: number; cursor?: string },
): Promise<DeliveryPage> {
  const { state, key, device, since = 0, until = Number.POSITIVE_INFINITY } = filter;
  const ofFailures = (state === 'failed' || state === 'timedOut') && key === undefined;
  const source = ofFailures ? failures(backend, listing, filter) : await runsOf(backend, listing, filter);
  const fits = (run: Run): boolean =>
    !hasExpired(run, Date.now()) &&
    run.startedAt >= since &&
    run.startedAt < until &&
    (!device || [run.device.deviceKey, run.device.deviceName].includes(device));

  const deliveries: DeliveryView[] = [];
  let cursor = given && listedIn(given);
  for (let reads = 0; reads < READS_PER_PAGE; reads++) {
    const { leads, next } = await source(cursor, reads === 0 ? Math.min(limit, RUNS_PER_READ) : RUNS_PER_READ);
    const addresses = [...new Map(leads.map((lead) => [addressOf(lead), lead])).values()];
    const runs = new Map(
      (await backend.runs.getAll(addresses)).flatMap((run) => (run && fits(run) ? [[addressOf(run), run]] : [])),
    );
    for (const lead of leads) {
      if (deliveries.length >= limit) return { deliveries, nextCursor: encodeCursor(cursor ?? '') };
      const run = runs.get(addressOf(lead));
      for (const stage of run ? stagesAt(backend.config, listing, run) : []) {
        if (!run || (lead.operation ?? stage.operation) !== stage.operation) continue;
        const view = await deliveryView(backend, run, stage);
        if ((state ?? view.state) === view.state)
          deliveries.push({ ...view, attempts: view.attempts.slice(-ATTEMPTS_LISTED) });
      }
      cursor = lead.position;
    }
    cursor = next;
    if (!cursor || deliveries.length >= limit) break;
  }
  return { deliveries, nextCursor: cursor ? encodeCursor(cursor) : null };
}

function addressOf({ runId, tenant }: Pick<Lead, 'runId' | 'tenant'>): string {
  return JSON.stringify([runId, tenant.organisationId, tenant.projectId]);
}

function failures(backend: DeliveryBackend, listing: Listing, { since = 0 }: DeliveryFilter): Source {
  return async (cursor, limit) => {
    const { rows, nextCursor } = await setbacksAt(backend, listing, { since, cursor, limit });
    return { leads: rows.map((row) => ({ ...row, position: positionOf(row) })), next: nextCursor };
  };
}

async function runsOf(
  backend: DeliveryBackend,
  listing: Listing,
  { state: _state, ...filter }: DeliveryFilter,
): Promise<Source> {
  const tenants = await tenantsOf(backend, listing);
  return async (after, limit) => {
    const { runs, nextCursor } = await listAcross(backend.runIndex, tenants, filter, {
      limit,
      cursor: after && encodeCursor(after),
    });
    return {
      leads: runs.map((run) => ({ runId: run.runId, tenant: run.tenant, position: listedKey(run) })),
      next: nextCursor && listedIn(nextCursor),
    };
  };
}

/** The projects whose stages may go to a destination. */
export async function tenantsOf(backend: DeliveryBackend, listing: Listing): Promise<Tenant[]> {
  const { id, tenant: owner } = listing;
  if (owner && owner.projectId !== ALL_PROJECTS) return [owner];
  const projects = await backend.tenantList.projects(owner?.organisationId);
  if (owner)
    return (
      await servedBy(
        backend,
        listing,
        projects.map((tenant) => ({ tenant })),
      )
    ).map(({ tenant }) => tenant);
  const bindings = backend.config.bindings.filter(
    ({ destination }) => destination && fileDestinationId(destination) === id,
  );
  return projects.filter(({ organisationId, projectId }) =>
    bindings.some(
      (binding) =>
        (binding.organisationId ?? organisationId) === organisationId && (binding.projectId ?? projectId) === projectId,
    ),
  );
}
