import { healthOf } from '../../lib/delivery/health/health.ts';
import { fileDestinationId } from '../../lib/destinations/directory.ts';
import { TENANT } from './client.ts';

/** A file whose every destination has a tenant and a binding of its own, all on the operation `ask`. */
export function sharedConfig(url, destinations, { binding = {}, stage = {}, service = {} } = {}) {
  const named = Object.entries(destinations).map(([name, keys]) => [name, { url: `${url}/${name}`, ...keys }]);
  return {
    workflows: { definitions: { ask: { stages: [{ operation: 'ask', ...stage }] } } },
    services: { ask: service },
    forwarder: {
      integrations: { test: { provider: 'webhook', destinations: Object.fromEntries(named) } },
      bindings: named.map(([name]) => ({
        ...{ operation: 'ask', integration: 'test', destination: name, organisationId: name },
        ...{ completionMode: 'delivered', ...binding },
      })),
    },
  };
}

export const tenantNamed = (name) => ({ ...TENANT, organisationId: name });
export const idOf = (name) => fileDestinationId(`test.${name}`);
export const listingOf = (name) => ({ id: idOf(name), name: `test/${name}` });
export const healthNamed = async ({ stores }, name) => (await healthOf(stores, [listingOf(name)]))[0];
export const rowsOf = ({ stores }, name) => stores.backlog.read(idOf(name), { limit: 10_000 });

/** Whether the pump of a share has nothing left to do. */
export const isIdle = async ({ stores }, share) => !(await stores.rosters.getAll([share]))[0].call;
