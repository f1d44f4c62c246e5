import { formatDuration } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import type { Listing } from './directory.ts';
import type { StoredDestination } from './stored.ts';

/** A destination of the file has only its listing. */
export type Described = { readonly listing: Listing } | StoredDestination;

/** A stored destination also has the keys that it was given, without the secrets. */
export interface DestinationView
  extends Pick<Listing, 'id' | 'provider' | 'whenDown' | 'maxConcurrency' | 'rateLimit'> {
  /** The operation, or `integration/destination`. */
  name: string;
  timeout: string;
  operation?: string;
  tenant?: Tenant;
  /** The keys whose values are stored and never shown. */
  secrets?: string[];
  createdAt?: string;
  updatedAt?: string;
}

export function destinationView(described: Described): DestinationView {
  const { id, name, provider, whenDown, maxConcurrency, rateLimit, timeoutMs } = described.listing;
  const policy = { timeout: formatDuration(timeoutMs), whenDown, maxConcurrency, rateLimit };
  if (!('shown' in described)) return { id, name, provider, ...policy };
  const { tenant, createdAt, updatedAt } = described.listing;
  const times = { createdAt: new Date(createdAt).toISOString(), updatedAt: new Date(updatedAt).toISOString() };
  return { id, name, operation: name, tenant, provider, ...described.shown, ...policy, ...times };
}
