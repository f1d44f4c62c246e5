import { auditCall } from '../../api/audit.ts';
import { json } from '../../api/http.ts';
import type { ApiRuntime, Call, Handler } from '../../api/router.ts';
import { selfServiceOperations } from '../../config/bindings.ts';
import { Refusal } from '../../contract/errors.ts';
import { LIMITS } from '../../contract/limits.ts';
import { clip, quote } from '../../contract/text.ts';
import { afterChange } from '../../destinations/health.ts';
import { type DestinationAddress, storedDestinationId } from '../../destinations/store.ts';
import { allStored, readStored } from '../../destinations/stored.ts';
import { settingsIn } from '../../functions/api/body.ts';
import type { AuditEntry } from '../../platform/audit.ts';
import { errorFields } from '../../platform/telemetry.ts';
import { destinationView, viewsWithHealth } from '../destination-view.ts';
import { addressIn, namedDestination } from './named-destination.ts';

const manage = () => import('../../destinations/settings/manage.ts');

/** An operator who names no tenant gets the destinations of the file. */
export const listDestinations: Handler = async ({ config, destinations, states }, { tenant }) => {
  if (!tenant) {
    return json(200, {
      destinations: await viewsWithHealth(
        states,
        config.listings.map((listing) => ({ listing })),
      ),
      operations: [],
    });
  }
  const operations = selfServiceOperations(config, tenant);
  // The index lags, and is needed only for a destination whose binding is gone.
  const listed = await Array.fromAsync(allStored(destinations, tenant), ({ name }) => name);
  const names = [...operations.map(({ operation }) => operation), ...listed].sort();
  const stored = await readStored(
    destinations,
    names.map((operation) => storedDestinationId({ tenant, operation })),
  );
  return json(200, { destinations: await viewsWithHealth(states, stored), operations });
};

export const getDestination: Handler = async (runtime, call) => {
  const [view = {}] = await viewsWithHealth(runtime.states, [await namedDestination(runtime, call)]);
  return json(200, view);
};

export const putDestination: Handler = async (runtime, call) => {
  const address = openAddressIn(runtime, call);
  const body = settingsIn(call.request, LIMITS.destinationBytes);
  const saved = await (await manage()).putDestination(runtime, address, body);
  await reconsider(runtime, address);
  record(call, saved.created ? 'destination.created' : 'destination.replaced', body);
  return json(saved.created ? 201 : 200, { ...destinationView(saved), signingSecret: saved.signingSecret });
};

export const patchDestination: Handler = async (runtime, call) => {
  const address = addressIn(call);
  const patch = settingsIn(call.request, LIMITS.destinationBytes);
  const saved = await (await manage()).patchDestination(runtime, address, patch);
  await reconsider(runtime, address);
  record(call, 'destination.patched', patch);
  return json(200, { ...destinationView(saved), signingSecret: saved.signingSecret });
};

export const deleteDestination: Handler = async (runtime, call) => {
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

/** The change is stored, and its answer may hold a secret that is shown once. The backlog is looked at anyway, later. */
async function reconsider(runtime: ApiRuntime, address: DestinationAddress): Promise<void> {
  await afterChange(runtime, storedDestinationId(address)).catch((error: unknown) => {
    runtime.log.warn('backlog is left to its next step', { ...address.tenant, ...errorFields(error) });
  });
}

function openAddressIn({ config }: ApiRuntime, call: Call): DestinationAddress {
  const address = addressIn(call);
  if (selfServiceOperations(config, address.tenant).some(({ operation }) => operation === address.operation)) {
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
