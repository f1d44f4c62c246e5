import { SECOND } from '../contract/duration.ts';
import { Refusal } from '../contract/errors.ts';
import { ALL_PROJECTS, organisationShare, wholeOrganisation } from '../contract/identities.ts';
import { quote } from '../contract/text.ts';
import type { Listing } from '../destinations/listing.ts';
import type { DestinationAddress } from '../destinations/store.ts';
import { storedDestinationId } from '../destinations/store.ts';
import { CACHED_FOR, readStored } from '../destinations/stored.ts';
import type { DeliveryStores } from './backend.ts';
import { callPump } from './backlog.ts';
import { shareOf } from './shares.ts';

// What people do to a destination's backlog.

/** Holds a destination's stages from now on. Pausing it again changes nothing, except to make the pause the operator's. */
export async function pause({ states }: DeliveryStores, listing: Listing, byOperator: boolean): Promise<void> {
  const [{ pausedAt, lockedAt }, now] = [await states.get(listing), Date.now()];
  const set = { ...(pausedAt === undefined && { pausedAt: now }), ...(byOperator && !lockedAt && { lockedAt: now }) };
  if (Object.keys(set).length > 0) await states.change(listing, { set });
}

export async function resume(stores: DeliveryStores, listing: Listing, byOperator: boolean): Promise<void> {
  const set = { pausedAt: undefined, lockedAt: undefined, upAt: Date.now() };
  if ((await stores.states.get(listing)).pausedAt !== undefined)
    await stores.states.change(listing, { set, unlessLocked: !byOperator });
  if (!byOperator) await assertNotLocked(stores, listing);
  await tryNow(stores, listing);
}

/** Refuses what would let a tenant's stages past the operator's pause of this destination. */
export async function assertNotLocked({ states }: DeliveryStores, listing: Listing): Promise<void> {
  if ((await states.get(listing)).lockedAt === undefined) return;
  throw new Refusal(
    'paused_by_operator',
    `the operator has paused ${quote(listing.name)}, and only the operator can end that`,
  );
}

/** Ends every wait of a destination that is not paused: for the next probe, after a 429, and between attempts. */
export function tryNow(stores: DeliveryStores, listing: Listing): Promise<void> {
  const now = Date.now();
  return callPump(stores, shareOf(listing), listing.id, now, { hurryAt: now });
}

/** Has the rows that a change concerns looked at, once every function's cache has that change. */
export async function afterChange(
  stores: DeliveryStores,
  address: DestinationAddress,
  saved: { readonly created: boolean; readonly listing: Listing } | undefined,
): Promise<void> {
  const at = Date.now() + CACHED_FOR + SECOND;
  const share = organisationShare(address.tenant);
  if (!saved?.created) {
    return callPump(stores, share, storedDestinationId(address), at, { sortAt: at, hurryAt: saved && at });
  }
  await stores.states.begin(saved.listing);
  if (address.tenant.projectId === ALL_PROJECTS) return;
  // The project's stages may be waiting at its organisation's destination.
  const id = storedDestinationId({ ...address, tenant: wholeOrganisation(address.tenant) });
  if ((await readStored(stores.destinations, [id])).length > 0) await callPump(stores, share, id, at, { sortAt: at });
}
