import { fileDestinationId } from '../../lib/destinations/directory.ts';
import { healthOf } from '../../lib/destinations/health.ts';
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
export const healthNamed = async ({ stores }, name) => healthOf(await stores.states.get(idOf(name)));
export const rowsOf = ({ stores }, name) => stores.backlog.read(idOf(name), { limit: 10_000, pull: true });
