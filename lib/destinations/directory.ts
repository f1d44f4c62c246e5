import { hash, type Tenant } from '../contract/identities.ts';
import { lazy } from '../platform/clients.ts';
import { policyOf } from './core/destination.ts';
import type { Listing } from './listing.ts';
import type { Destination } from './providers/index.ts';
import type { Destinations } from './store.ts';
import type { StoredDestination } from './stored.ts';

/** The part of a binding that leads to a destination. */
export interface Reference {
  readonly operation: string;
  readonly destination?: string;
}

/** Where destinations are looked up, for each dispatch and each attempt. An answer may be a few seconds old. */
export interface Directory {
  /** Where a binding sends this tenant's stages. Nothing, if the tenant has to store a destination and has not. */
  find(binding: Reference, tenant: Tenant, options?: { readonly fresh: boolean }): Promise<Listing | undefined>;
  get(id: string): Promise<Listing | undefined>;
  /** With its encrypted definition. It costs no call after a `find` or a `get` that gave its listing. */
  stored(id: string): Promise<StoredDestination | undefined>;
}

export function createDirectory(listings: readonly Listing[], destinations: Destinations): Directory {
  const file = new Map(listings.map((listing) => [listing.id, listing]));
  // A deployment without self-service never loads it.
  const table = lazy(async () => (await import('./stored-directory.ts')).createStoredDirectory(destinations));
  const stored: Directory['stored'] = async (id) => (await table()).get(id);
  return {
    async find({ operation, destination }, tenant, options) {
      if (destination !== undefined) return file.get(fileDestinationId(destination));
      return (await (await table()).find({ tenant, operation }, options?.fresh))?.listing;
    },
    get: async (id) => file.get(id) ?? (await stored(id))?.listing,
    stored,
  };
}

/** Escapes dots, so that no two pairs of names give the same result. */
export function destinationName(integration: string, name: string): string {
  return `${integration.replace(/[\\.]/g, '\\$&')}.${name}`;
}

export function fileDestinationId(name: string): string {
  return hash('file', name).slice(0, 24);
}

export function listFileDestination(destination: Destination): Listing {
  const name = destination.name.replace(
    /^((?:\\.|[^\\.])*)\./s,
    (_, integration: string) => `${integration.replace(/\\(.)/gs, '$1')}/`,
  );
  return { id: fileDestinationId(destination.name), name, provider: destination.provider, ...policyOf(destination) };
}
