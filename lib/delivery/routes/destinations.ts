import { auditCall } from '../../api/audit.ts';
import { settingsIn } from '../../api/body.ts';
import { json } from '../../api/http.ts';
import type { ApiRuntime, Call, Handler } from '../../api/router.ts';
import { selfServiceOperations } from '../../config/bindings.ts';
import { Refusal } from '../../contract/errors.ts';
import { ALL_PROJECTS, sameTenant, wholeOrganisation } from '../../contract/identities.ts';
import { LIMITS } from '../../contract/limits.ts';
import { clip, quote } from '../../contract/text.ts';
import { type Trust, trustOf } from '../../destinations/core/trust.ts';
import { capabilitiesOf } from '../../destinations/providers/capabilities.ts';
import type { Saved } from '../../destinations/settings/manage.ts';
import { type DestinationAddress, storedDestinationId } from '../../destinations/store.ts';
import { allStored, ownersFor, readStored } from '../../destinations/stored.ts';
import type { AuditEntry } from '../../platform/audit.ts';
import { errorFields } from '../../platform/telemetry.ts';
import { afterChange, assertNotLocked } from '../control.ts';
import { type Described, destinationView, viewsWithHealth } from '../destination-view.ts';
import { addressIn, namedDestination } from './named-destination.ts';

const manage = () => import('../../destinations/settings/manage.ts');

/** An operator who names no tenant gets the destinations of the file. */
export const listDestinations: Handler = async (runtime, { tenant }) => {
  const { config, destinations } = runtime;
  if (!tenant) {
    return json(200, {
      destinations: await viewsWithHealth(
        runtime,
        config.listings.map((listing) => ({ listing })),
      ),
      operations: [],
      trust: trustOf(runtime.home),
    });
  }
  const trust = trustOf(runtime.home, tenant);
  // The index lags, and is needed only for a destination that no binding or workflow names.
  const isWhole = tenant.projectId === ALL_PROJECTS;
  const all = await Array.fromAsync(
    allStored(destinations, isWhole ? { organisationId: tenant.organisationId } : tenant),
  );
  const listed = all.flatMap((each) => (sameTenant(each.tenant, tenant) ? each.name : []));
  const placed = (await runtime.tenantWorkflows.of(tenant, { fresh: true })).flatMap(({ stages }) => stages);
  const operations = selfServiceOperations(config, tenant, [...placed.map(({ operation }) => operation), ...listed]);
  const names = [...operations.map(({ operation }) => operation), ...listed].sort();
  const stored = await readStored(
    destinations,
    names.map((operation) => storedDestinationId({ tenant, operation })),
  );
  if (isWhole) {
    const others = await readStored(
      destinations,
      all.flatMap((each) => (each.tenant.projectId === ALL_PROJECTS ? [] : each.id)),
    );
    const [own, ofProjects] = await Promise.all([stored, others].map((some) => viewsWithHealth(runtime, some)));
    return json(200, { destinations: own, operations, ofProjects, trust });
  }
  const shared = await readStored(
    destinations,
    names.map((operation) => storedDestinationId({ tenant: wholeOrganisation(tenant), operation })),
  );
  return json(200, {
    destinations: await viewsWithHealth(runtime, stored),
    operations,
    trust,
    ofOrganisation: shared.map(({ listing }) => listing.name),
  });
};

export const getDestination: Handler = async (runtime, call) => {
  const described = await namedDestination(runtime, call);
  const [view] = await viewsWithHealth(runtime, [described]);
  return json(200, { ...view, ...trustFor(runtime, described) });
};

export const putDestination: Handler = async (runtime, call) => {
  const address = openAddressIn(runtime, call);
  const body = settingsIn(call.request, LIMITS.destinationBytes);
  const [nearest] = await readStored(
    runtime.destinations,
    ownersFor(address.tenant).map((tenant) => storedDestinationId({ ...address, tenant })),
  );
  // A project's first destination takes its stages away from its organisation's.
  if (nearest && nearest.listing.id !== storedDestinationId(address) && !call.token.operator)
    await assertNotLocked(runtime, nearest.listing);
  const { destinations: most } = await runtime.quotas.get(address.tenant.organisationId);
  const saved = await (await manage()).putDestination(runtime, address, body, most);
  await reconsider(runtime, address, saved);
  record(call, saved.created ? 'destination.created' : 'destination.replaced', body);
  return json(saved.created ? 201 : 200, savedView(runtime, saved));
};

export const patchDestination: Handler = async (runtime, call) => {
  const address = addressIn(call);
  const patch = settingsIn(call.request, LIMITS.destinationBytes);
  const saved = await (await manage()).patchDestination(runtime, address, patch);
  await reconsider(runtime, address, saved);
  record(call, 'destination.patched', patch);
  return json(200, savedView(runtime, saved));
};

export const deleteDestination: Handler = async (runtime, call) => {
  if (!call.token.operator) await assertNotLocked(runtime, (await namedDestination(runtime, call)).listing);
  await (await manage()).deleteDestination(runtime, addressIn(call));
  await reconsider(runtime, addressIn(call));
  record(call, 'destination.deleted');
  return { status: 204, body: '' };
};

export const rotateSecret: Handler = async (runtime, call) => {
  const address = addressIn(call);
  const body = settingsIn(call.request, LIMITS.destinationBytes);
  const { signingSecret } = await (await manage()).rotateSecret(runtime, address, body);
  record(call, 'destination.secretRotated');
  return json(200, { signingSecret });
};

function trustFor({ home }: ApiRuntime, { listing }: Described): Trust | undefined {
  return capabilitiesOf(listing).assumesRole && trustOf(home, listing.tenant);
}

function savedView(runtime: ApiRuntime, saved: Saved): object {
  return { ...destinationView(saved), ...trustFor(runtime, saved), signingSecret: saved.signingSecret };
}

/** The change is stored, and its answer may hold a secret that is shown once. The backlog is looked at anyway, later. */
async function reconsider(runtime: ApiRuntime, address: DestinationAddress, saved?: Saved): Promise<void> {
  const noted = saved?.created && runtime.tenantList.add(address.tenant);
  await Promise.all([afterChange(runtime, address, saved), noted]).catch((error: unknown) => {
    runtime.log.warn("backlog is left to the pump's next look", { ...address.tenant, ...errorFields(error) });
  });
}

function openAddressIn({ config }: ApiRuntime, call: Call): DestinationAddress {
  const address = addressIn(call);
  if (
    selfServiceOperations(config, address.tenant, [address.operation]).some(
      ({ operation }) => operation === address.operation,
    )
  ) {
    return address;
  }
  throw new Refusal(
    'operation_not_found',
    `no self-service binding of ${quote(address.operation)} applies to this tenant; GET /destinations lists those that do`,
  );
}

function record(call: Call, action: AuditEntry['action'], body?: object): void {
  const detail = body && clip(Object.keys(body).join(' '), 500);
  auditCall(call, { action, ...call.tenant, subject: call.operation, detail });
}
