import { LRUCache } from 'lru-cache';
import { DAY } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import type { Scope } from '../contract/scopes.ts';
import { INDEXES, sortableTime, TTL_ATTRIBUTE, tenantKey, tenantPrefix } from '../platform/layout.ts';
import { type Attributes, type Item, type Key, pagesOf, type Table } from '../platform/table.ts';
import { fromItem, runKey } from '../runs/item.ts';
import type { Run } from '../workflow/run.ts';

/** What is known of a token. The token itself is never stored. */
export interface TokenRecord {
  readonly id: string;
  readonly name: string;
  readonly tenant: Tenant;
  /** It covers every project of its organisation. A token from before there were such may have a project named `*`. */
  readonly allProjects?: boolean;
  /** It has every scope, for whichever tenant a request names. */
  readonly operator?: boolean;
  /** The id of the token that issued it through the API. */
  readonly issuedBy?: string;
  /** Its issuer is no operator's token, so it reaches only the stages of its tenant's own destinations. */
  readonly byTenant?: boolean;
  readonly scopes: readonly Scope[];
  /** The only operations for which it claims, answers and reads media. */
  readonly operations?: readonly string[];
  /** What the `key` of a hand-off must start with. */
  readonly keyPrefix?: string;
  readonly createdAt: number;
  readonly expiresAt?: number;
  readonly revokedAt?: number;
  /** The id of the key that signed it. */
  readonly keyId: string;
  /** Made by a command for its own use: not listed, and deleted once expired. */
  readonly transient?: boolean;
}

export interface Tokens {
  /** A token's record and, in the same call, a run of the token's tenant. */
  load(id: string, tenant: Tenant, runId?: string): Promise<{ record?: TokenRecord; run?: Run }>;
  withId(id: string): Promise<TokenRecord | undefined>;
  save(record: TokenRecord): Promise<void>;
  remove(record: TokenRecord): Promise<void>;
  /** Everyone's tokens, or an organisation's or a project's, oldest first. The index lags behind the table. */
  list(within?: Partial<Tenant>): Promise<TokenRecord[]>;
}

/** Not base64url, so no tenant has these keys. Release 0.1 listed its tokens by time alone. */
const OWNERS = { byTenant: '#tenants-tokens', byTime: '#tokens' } as const;
/** How long the record of a token that the API issued outlives the token. */
const AFTERLIFE = 30 * DAY;

/** The longest that a token which a tenant issued lasts: two years, one of them a leap year. */
export const TENANT_TOKEN_LIFE = 731 * DAY;

/** An operator's token is no tenant's. */
export function isWithin({ tenant, operator }: TokenRecord, { organisationId, projectId }: Partial<Tenant>): boolean {
  if (organisationId === undefined) return true;
  return !operator && organisationId === tenant.organisationId && (projectId ?? tenant.projectId) === tenant.projectId;
}

function keyOf({ id, tenant }: Pick<TokenRecord, 'id' | 'tenant'>): Key {
  return { pk: `token#${id}`, sk: tenantKey(tenant) };
}

function upkeepOf({ id, tenant, transient, issuedBy, createdAt, expiresAt, revokedAt }: TokenRecord): Attributes {
  if (transient) return { [TTL_ATTRIBUTE]: Math.ceil((expiresAt ?? createdAt) / 1000) };
  const endsAt = issuedBy === undefined ? undefined : (revokedAt ?? expiresAt);
  return {
    owner: OWNERS.byTenant,
    listed: `${tenantPrefix(tenant)}${sortableTime(createdAt)}#${id}`,
    [TTL_ATTRIBUTE]: endsAt && Math.ceil((endsAt + AFTERLIFE) / 1000),
  };
}

function recordOf(item: Item): TokenRecord {
  return JSON.parse(String(item.head));
}

export function createTokens(table: Table): Tokens {
  async function stored(id: string): Promise<Item | undefined> {
    return (await table.query({ where: { text: '#pk = :pk', values: { pk: `token#${id}` } } })).items[0];
  }

  const operators = new LRUCache<string, boolean>({
    max: 1000,
    ignoreFetchAbort: true,
    async fetchMethod(id) {
      const item = await stored(id);
      return item !== undefined && recordOf(item).operator === true;
    },
  });

  /** Release 0.2 stored only the issuer's id. An operator's record stays for good, so one that is gone was a tenant's. */
  async function current(item: Item): Promise<TokenRecord> {
    const record = recordOf(item);
    if (record.issuedBy === undefined || record.byTenant !== undefined) return record;
    if (await operators.fetch(record.issuedBy)) return { ...record, byTenant: false };
    const expiresAt = Math.min(record.expiresAt ?? Number.POSITIVE_INFINITY, record.createdAt + TENANT_TOKEN_LIFE);
    return { ...record, byTenant: true, expiresAt };
  }

  return {
    async load(id, tenant, runId) {
      const key = keyOf({ id, tenant });
      const [token, run] = runId ? await table.getAll([key, runKey({ tenant, runId })]) : [await table.get(key)];
      return { record: token && (await current(token)), run: run && fromItem(run) };
    },

    async withId(id) {
      if (!/^[0-9a-f]{24}$/.test(id)) return undefined;
      const item = await stored(id);
      return item && current(item);
    },

    async save(record) {
      await table.put({ ...keyOf(record), head: JSON.stringify(record), ...upkeepOf(record) });
    },

    async remove(record) {
      await table.remove(keyOf(record));
    },

    async list(within = {}) {
      const read = (owner: string, prefix = ''): Promise<Item[][]> => {
        const text = prefix ? '#owner = :owner AND begins_with(#listed, :prefix)' : '#owner = :owner';
        const where = { text, values: { owner, prefix } };
        return Array.fromAsync(pagesOf(table, { index: INDEXES.byOwner.name, where }));
      };
      const pages = await Promise.all([read(OWNERS.byTime), read(OWNERS.byTenant, tenantPrefix(within))]);
      return (await Promise.all(pages.flat(2).map(current)))
        .filter((record) => isWithin(record, within))
        .sort((a, b) => a.createdAt - b.createdAt || a.id.localeCompare(b.id));
    },
  };
}
