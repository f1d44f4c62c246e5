import type { SecretFault } from './core/transport.ts';
import { tlsFaults } from './net/pem.ts';
import { type Destination, providerOf } from './providers/index.ts';

export { pemFault } from './net/pem.ts';

/** What a delivery would find wrong with those of a destination's secrets that are in `values`. It quotes none. */
export function secretFaults(destination: Destination, values: ReadonlyMap<string, string>): SecretFault[] {
  return [...tlsFaults(destination, values), ...(providerOf(destination).secretFaults?.(destination, values) ?? [])];
}
