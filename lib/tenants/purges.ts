import { DAY } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import { TTL_ATTRIBUTE, tenantPrefix } from '../platform/layout.ts';
import type { Key, Table } from '../platform/table.ts';

/** When tenants were purged. An item names its tenant only by a hash, and goes when no older message can be left. */
export interface Purges {
  record(within: Partial<Tenant>, at: number): Promise<void>;
  /** The last purge of exactly this project or organisation, or with `{}` of anyone. 0 if there was none. */
  lastOf(within: Partial<Tenant>): Promise<number>;
}

/** A message waits 14 days at most. */
const LIFE = 15 * DAY;

export function createPurges(table: Table): Purges {
  const keyOf = (within: Partial<Tenant>): Key => ({ pk: `purged#${tenantPrefix(within)}`, sk: 'last' });
  return {
    async record(within, at) {
      const isLater = { text: 'attribute_not_exists(#pk) OR #at < :at', values: { at } };
      for (const scope of [within, {}]) {
        await table.put({ ...keyOf(scope), at, [TTL_ATTRIBUTE]: Math.ceil((at + LIFE) / 1000) }, isLater);
      }
    },
    lastOf: async (within) => Number((await table.get(keyOf(within)))?.at ?? 0),
  };
}

/** The engine asks about purges only for a message that has waited this long, so a purge outwaits younger ones. */
export const PURGE_CHECK_AGE = 3000;
