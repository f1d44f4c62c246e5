import type { Destination } from '../config/config.ts';
import type { Provider } from './core/transport.ts';
import { webhook } from './webhook/transport.ts';

type Providers = { [D in Destination as D['provider']]: () => Promise<Provider<D>> };

/** A provider with a library of its own is imported on first use, so that the others' cold start does not pay. */
const PROVIDERS: Providers = {
  webhook: async () => webhook,
  rabbitmq: async () => (await import('./rabbitmq/transport.ts')).rabbitmq,
};

export function providerOf<D extends Destination>({ provider }: D): Promise<Provider<D>> {
  return PROVIDERS[provider]() as Promise<Provider<D>>;
}
