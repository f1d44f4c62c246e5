import { invalidCursor } from '../contract/cursors.ts';
import { ALL_PROJECTS, type Tenant } from '../contract/identities.ts';
import { tenantFromKey, tenantKey, tenantPrefix } from '../platform/layout.ts';
import type { Table } from '../platform/table.ts';

/** Every tenant that has opened a run or set a destination. An organisation's projects lie together. */
export interface TenantList {
  add(tenant: Tenant): Promise<void>;
  page(
    organisationId: string | undefined,
    page: { limit?: number; cursor?: string },
  ): Promise<{ tenants: Tenant[]; nextCursor?: string }>;
  /** The projects of one organisation, or of all. */
  projects(organisationId?: string): Promise<Tenant[]>;
}

const PARTITION = 'tenants';

export function createTenantList(table: Table): TenantList {
  const list: TenantList = {
    add: async (tenant) =>
      void (await table.put({ pk: PARTITION, sk: tenantPrefix(tenant), tenant: tenantKey(tenant) })),

    async page(organisationId, { limit, cursor }) {
      const prefix = tenantPrefix({ organisationId });
      if (cursor && !(/^([0-9a-f]{24}\.){2}$/.test(cursor) && cursor.startsWith(prefix.slice(0, -1)))) {
        throw invalidCursor();
      }
      const where = {
        text: `#pk = :pk${prefix && ' AND begins_with(#sk, :prefix)'}`,
        values: { pk: PARTITION, prefix },
      };
      const after = cursor ? { pk: PARTITION, sk: cursor.replaceAll('.', '#') } : undefined;
      const { items, next } = await table.query({ where, limit, after });
      return {
        tenants: items.map(({ tenant }) => tenantFromKey(String(tenant))),
        nextCursor: next && String(next.sk).replaceAll('#', '.'),
      };
    },

    async projects(organisationId) {
      const found: Tenant[] = [];
      let cursor: string | undefined;
      do {
        const page = await list.page(organisationId, { cursor });
        found.push(...page.tenants.filter(({ projectId }) => projectId !== ALL_PROJECTS));
        cursor = page.nextCursor;
      } while (cursor);
      return found;
    },
  };
  return list;
}
