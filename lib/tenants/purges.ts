import { DAY, SECOND } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import { TTL_ATTRIBUTE, tenantPrefix } from '../platform/layout.ts';
import type { Key, Table } from '../platform/table.ts';

/** An organisation, a project, or with `subject` one recording or run of a project. */
type Purged = Partial<Tenant> & { readonly subject?: string };

/** When things were purged or erased. An item names them only by hashes, and goes when no older message can be left. */
export interface Purges {
  record(within: Purged, at: number): Promise<void>;
  /** The last purge of exactly this, or with `{}` of anything. 0 if there was none. */
  lastOf(within: Purged): Promise<number>;
  /** The last purge of the subject, its project or its organisation. */
  covering(tenant: Tenant, subject: string): Promise<number>;
}

/** A message waits 14 days at most. */
const LIFE = 15 * DAY;

export function createPurges(table: Table): Purges {
  const keyOf = (within: Purged): Key => ({ pk: `purged#${tenantPrefix(within)}${within.subject ?? ''}`, sk: 'last' });
  return {
    async record(within, at) {
      const isLater = { text: 'attribute_not_exists(#pk) OR #at < :at', values: { at } };
      for (const scope of [within, {}]) {
        await table.put({ ...keyOf(scope), at, [TTL_ATTRIBUTE]: Math.ceil((at + LIFE) / 1000) }, isLater);
      }
    },
    lastOf: async (within) => Number((await table.get(keyOf(within)))?.at ?? 0),
    async covering(tenant, subject) {
      const keys = [{ ...tenant, subject }, tenant, { organisationId: tenant.organisationId }].map(keyOf);
      return Math.max(...(await table.getAll(keys)).map((item) => Number(item?.at ?? 0)));
    },
  };
}

/** The engine asks about purges only for a message that has waited this long, so a purge outwaits younger ones. */
export const PURGE_CHECK_AGE = 3000;
/** Time for work that was under way, and for hand-offs too young for the engine to check, to reach the table. */
export const SETTLE = PURGE_CHECK_AGE + 2 * SECOND;
