import { SECOND } from '../contract/duration.ts';
import { Refusal } from '../contract/errors.ts';
import { ALL_PROJECTS, type Tenant, wholeOrganisation } from '../contract/identities.ts';
import type { JsonObject } from '../contract/json.ts';
import { quote } from '../contract/text.ts';
import type { Listing } from './listing.ts';
import type { DestinationItem, Destinations } from './store.ts';

/** How long a function may go on using a destination as it was. */
export const CACHED_FOR = 5 * SECOND;

/** The listing of a destination that a tenant has stored. Its `name` is the operation. */
export interface StoredListing extends Listing {
  readonly tenant: Tenant;
  readonly createdAt: number;
  readonly updatedAt: number;
}

export interface StoredDestination {
  readonly listing: StoredListing;
  /** Its keys as they were given, without the secrets. */
  readonly shown: JsonObject;
  readonly sealed: string;
}

export function storedFrom({ contents }: DestinationItem): StoredDestination | undefined {
  if (!contents) return undefined;
  const shown = JSON.parse(contents.shown);
  // A listing of 0.2.0 does not say this itself.
  const listing = { ...(shown.resultInResponse && { resultInResponse: true }), ...JSON.parse(contents.head) };
  return { listing, shown, sealed: contents.sealed };
}

/** Those of these destinations that exist, as they are now. */
export async function readStored(destinations: Destinations, ids: readonly string[]): Promise<StoredDestination[]> {
  return (await destinations.get([...new Set(ids)])).flatMap((item) => storedFrom(item) ?? []);
}

/** A page of every tenant's destinations, or of those `within` an organisation or a project. */
export async function listStored(
  destinations: Destinations,
  page: { limit: number; cursor?: string },
  within: Partial<Tenant> = {},
): Promise<{ listings: StoredListing[]; nextCursor?: string }> {
  const { heads, nextCursor } = await destinations.list(within, page);
  return { listings: heads.map((head) => JSON.parse(head)), nextCursor };
}

export async function* allStored(destinations: Destinations, within?: Partial<Tenant>): AsyncGenerator<StoredListing> {
  let cursor: string | undefined;
  do {
    const page = await listStored(destinations, { limit: 1000, cursor }, within);
    yield* page.listings;
    cursor = page.nextCursor;
  } while (cursor);
}

/** Whose destination a tenant's stage goes to, in order of preference. */
export function ownersFor(tenant: Tenant): Tenant[] {
  return tenant.projectId === ALL_PROJECTS ? [tenant] : [tenant, wholeOrganisation(tenant)];
}

export function noDestination(name: string): Refusal {
  return new Refusal(
    'destination_not_found',
    `there is no destination for ${quote(name)}; GET /destinations lists them`,
  );
}
