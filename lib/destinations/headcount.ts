import { MINUTE } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import { organisationShare, wholeOrganisation } from '../contract/identities.ts';
import { tenantKey } from '../platform/layout.ts';
import type { Attributes, Item, Table } from '../platform/table.ts';
import type { DestinationAddress, Destinations } from './store.ts';
import { storedDestinationId } from './store.ts';
import { allStored } from './stored.ts';

// An organisation's destinations are counted in one item, which names each of them, so that the limit holds against
// many requests at once. A delete writes nothing here: the item is brought up to date when it is full.

export interface Headcount {
  /** Makes room for a new destination. False if its organisation has `limit` already. */
  admit(address: DestinationAddress, limit: number): Promise<boolean>;
}

export function createHeadcount(table: Table, destinations: Destinations): Headcount {
  /** Those that exist, and those that were admitted a moment ago and are still being written. */
  async function recount(item: Item | undefined, { organisationId }: Tenant): Promise<Attributes> {
    const ids = item
      ? Object.keys(item).flatMap((name) => /^d([0-9a-f]{24})$/.exec(name)?.[1] ?? [])
      : await Array.fromAsync(allStored(destinations, { organisationId }), ({ id }) => id);
    const found = await destinations.get(ids);
    const admittedAt = (id: string): number => Number(item?.[`d${id}`] ?? 1);
    const live = ids.filter(
      (id, index) => found[index]?.contents ?? (found[index]?.revision === 0 && admittedAt(id) > Date.now() - MINUTE),
    );
    return { count: live.length, ...Object.fromEntries(live.map((id) => [`d${id}`, admittedAt(id)])) };
  }

  return {
    async admit(address, limit) {
      if (limit === 0) return false;
      const key = { pk: `share#${organisationShare(address.tenant)}`, sk: 'destinations' };
      const name = `d${storedDestinationId(address)}`;
      const hasRoom = { text: `attribute_not_exists(#${name}) AND #count < :limit`, values: { limit } };
      const add = async (): Promise<boolean> =>
        Boolean(await table.update(key, { set: { [name]: Date.now() }, add: { count: 1 }, condition: hasRoom }));
      if (await add()) return true;
      const item = await table.get(key);
      if (item?.[name] !== undefined) return true;
      const counted = {
        ...key,
        tenant: tenantKey(wholeOrganisation(address.tenant)),
        ...(await recount(item, address.tenant)),
      };
      await table.put(counted, { text: item ? '#count = :count' : 'attribute_not_exists(#pk)', values: item });
      return (await add()) || (await table.get(key))?.[name] !== undefined;
    },
  };
}
