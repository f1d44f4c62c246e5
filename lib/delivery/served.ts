import { bindingFor, isSelfService } from '../config/bindings.ts';
import type { RuntimeConfig } from '../config/config.ts';
import { ALL_PROJECTS, type Tenant } from '../contract/identities.ts';
import { fileDestinationId } from '../destinations/directory.ts';
import type { Listing } from '../destinations/listing.ts';
import { storedDestinationId } from '../destinations/store.ts';
import { ownersFor, readStored } from '../destinations/stored.ts';
import type { Run, Stage } from '../workflow/run.ts';
import { isForwardedStage, lackedDestination } from '../workflow/setbacks.ts';
import type { DeliveryStores } from './backend.ts';
import type { Ledger, ListedSetback } from './health/setbacks.ts';

// Which tenants and stages are a destination's: those that would go there now. No cache answers that.

/** Those of `found` whose tenant the destination serves. An organisation's serves the projects that have none of their own. */
export async function servedBy<T extends { readonly tenant: Tenant }>(
  { destinations }: DeliveryStores,
  { tenant: owner, name: operation }: Listing,
  found: readonly T[],
): Promise<T[]> {
  if (!owner) return [...found];
  const own = found.filter(({ tenant }) => tenant.organisationId === owner.organisationId);
  if (owner.projectId !== ALL_PROJECTS) return own.filter(({ tenant }) => tenant.projectId === owner.projectId);
  const stored = await readStored(
    destinations,
    own.map(({ tenant }) => storedDestinationId({ tenant, operation })),
  );
  const elsewhere = new Set(stored.map(({ listing }) => listing.tenant.projectId));
  return own.filter(({ tenant }) => !elsewhere.has(tenant.projectId));
}

/** The stages that have fired for a destination, in a run whose tenant it serves. */
export function stagesAt(config: RuntimeConfig, { id, name, tenant }: Listing, run: Run): Stage[] {
  return run.stages.filter((stage) => {
    const { operation } = stage;
    const binding = (isForwardedStage(stage) || lackedDestination(stage)) && bindingFor(config, run, operation);
    if (!binding) return false;
    if (!isSelfService(binding)) return fileDestinationId(binding.destination ?? '') === id;
    // Under an earlier binding it may have gone to another vendor, whose output is none of the tenant's business.
    const went = 'dispatch' in stage ? stage.dispatch.destination : undefined;
    const own = ownersFor(run.tenant).map((owner) => storedDestinationId({ tenant: owner, operation }));
    return tenant !== undefined && operation === name && (went === undefined || own.includes(went));
  });
}

/** A page of a destination's setbacks, newest first. */
export async function setbacksAt(
  stores: DeliveryStores,
  listing: Listing,
  page: { since: number; cursor?: string; limit?: number },
): Promise<{ rows: ListedSetback[]; nextCursor?: string }> {
  const { id, tenant, name: operation } = listing;
  const ledger: Ledger = tenant ? { tenant, operation } : { id };
  const { rows, nextCursor } = await stores.setbacks.read(ledger, page);
  return { rows: await servedBy(stores, listing, rows), nextCursor };
}
