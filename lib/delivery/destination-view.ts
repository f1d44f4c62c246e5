import { formatDuration } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import type { Listing } from '../destinations/listing.ts';
import { isPulled } from '../destinations/providers/capabilities.ts';
import type { StoredDestination } from '../destinations/stored.ts';
import type { DeliveryStores } from './backend.ts';
import { type Health, healthOf } from './health/health.ts';

/** A destination of the file has only its listing. */
export type Described = { readonly listing: Listing } | StoredDestination;

/** A stored destination also has the keys that it was given, without the secrets. */
export interface DestinationView extends Pick<Listing, 'id' | 'provider' | 'maxConcurrency' | 'rateLimit'> {
  /** The operation, or `integration/destination`. */
  name: string;
  /** A pull destination is never dialled, so it has neither this nor `whenDown`. */
  timeout?: string;
  whenDown?: Listing['whenDown'];
  operation?: string;
  tenant?: Tenant;
  /** The keys whose values are stored and never shown. */
  secrets?: string[];
  createdAt?: string;
  updatedAt?: string;
}

export function destinationView(described: Described): DestinationView {
  const { id, name, tenant, provider, whenDown, maxConcurrency, rateLimit, timeoutMs } = described.listing;
  const policy = isPulled(described.listing)
    ? {}
    : { timeout: formatDuration(timeoutMs), whenDown, maxConcurrency, rateLimit };
  const head = { id, name, operation: tenant && name, tenant, provider };
  if (!('shown' in described)) return { ...head, ...policy };
  const { createdAt, updatedAt } = described.listing;
  const times = { createdAt: new Date(createdAt).toISOString(), updatedAt: new Date(updatedAt).toISOString() };
  return { ...head, ...described.shown, ...policy, ...times };
}

export type ViewWithHealth = DestinationView & { health: Health };

export async function viewsWithHealth(
  stores: DeliveryStores,
  described: readonly Described[],
): Promise<ViewWithHealth[]> {
  const found = await healthOf(
    stores,
    described.map(({ listing }) => listing),
  );
  return described.map((each, index) => ({ ...destinationView(each), health: found[index] as Health }));
}
