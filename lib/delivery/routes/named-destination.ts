import type { ApiRuntime, Call } from '../../api/router.ts';
import { percentDecoded, requireTenant } from '../../api/tenancy.ts';
import { type DestinationAddress, storedDestinationId } from '../../destinations/store.ts';
import { noDestination, readStored } from '../../destinations/stored.ts';
import type { Described } from '../destination-view.ts';

/** Where the request's tenant stores its destination for the path's operation. */
export function addressIn(call: Call): DestinationAddress {
  return { tenant: requireTenant(call), operation: call.operation };
}

/**
 * The destination that the path names, as it is now. An operator may also name one of the file: by its id, or as
 * `integration%2Fdestination` where the gateway leaves that escape alone.
 */
export async function namedDestination({ config, destinations }: ApiRuntime, call: Call): Promise<Described> {
  const name = percentDecoded(call.operation);
  const listing = call.token.operator && config.listings.find((each) => each.id === name || each.name === name);
  if (listing) return { listing };
  const [stored] = name.includes('/') ? [] : await readStored(destinations, [storedDestinationId(addressIn(call))]);
  if (stored) return stored;
  throw noDestination(name);
}
