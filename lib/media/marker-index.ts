import { InputError } from '../contract/errors.ts';
import { hash, type Tenant } from '../contract/identities.ts';
import { INDEXES, tenantKey } from '../platform/layout.ts';
import type { Table } from '../platform/table.ts';

// Each combination of filters has a listing of its own, sorted by start, so a search reads only what it returns.
// A row is in two of the four: in one by the table's key, and in one by the `byOwner` index. A marker's device, name
// and start are its identity, so its rows never move.

export interface MarkerIdentity {
  /** Empty for a recording without a device. */
  readonly device: string;
  readonly name: string;
  /** Unix seconds. */
  readonly start: number;
}

/** `from` and `to` are Unix seconds, and `to` is excluded. */
export interface MarkerFilter {
  readonly device?: string;
  readonly name?: string;
  readonly from?: number;
  readonly to?: number;
}

export interface MarkerIndex {
  add(tenant: Tenant, id: string, marker: MarkerIdentity): Promise<void>;
  /** The first markers after a cursor, each with the cursor that leads past it. */
  find(
    tenant: Tenant,
    filter: MarkerFilter,
    page: { limit: number; cursor?: string },
  ): Promise<{ id: string; cursor: string }[]>;
}

export const MARKER_PREFIX = 'marker#';

export function createMarkerIndex(table: Table): MarkerIndex {
  return {
    async add(tenant, id, { device, name, start }) {
      const listed = `${sortableSeconds(start)}#${id.slice(MARKER_PREFIX.length)}`;
      const put = (filter: MarkerFilter): Promise<boolean> =>
        table.put({
          pk: listingOf(tenant, { ...filter, device }),
          sk: listed,
          owner: listingOf(tenant, filter),
          listed,
          tenant: tenantKey(tenant),
        });
      await Promise.all([put({}), put({ name })]);
    },

    async find(tenant, filter, { limit, cursor }) {
      const start = sortableSeconds(filter.from ?? 0);
      const past = cursor === undefined ? start : `${decodeCursor(cursor)}#`;
      const from = [start, past].sort().at(-1) ?? start;
      const to = filter.to === undefined ? '~' : sortableSeconds(filter.to);
      if (from >= to) return [];
      const index = filter.device === undefined ? INDEXES.byOwner : undefined;
      const text = `#${index?.partitionKey ?? 'pk'} = :listing AND #${index?.sortKey ?? 'sk'} BETWEEN :from AND :to`;
      const where = { text, values: { listing: listingOf(tenant, filter), from, to } };
      const { items } = await table.query({ index: index?.name, where, limit });
      return items.map(({ sk }) => ({
        id: MARKER_PREFIX + sk.slice(sk.indexOf('#') + 1),
        cursor: Buffer.from(sk).toString('base64url'),
      }));
    },
  };
}

function listingOf(tenant: Tenant, { device, name }: MarkerFilter): string {
  return `markers#${hash(tenantKey(tenant), JSON.stringify({ device, name })).slice(0, 32)}`;
}

/** A start may be any safe integer. */
function sortableSeconds(seconds: number): string {
  return String(Math.max(0, seconds)).padStart(16, '0');
}

function decodeCursor(cursor: string): string {
  const listed = Buffer.from(cursor, 'base64url').toString();
  if (/^\d{16}#[0-9a-f]{64}$/.test(listed)) return listed;
  throw new InputError('invalid_query', 'cursor is not valid; pass the nextCursor of the previous page unchanged');
}

/** The identity of a marker in its stored form. */
export function identityOf(marker: unknown): MarkerIdentity {
  const { deviceId, name, startTimestamp } = marker as { deviceId: string; name: string; startTimestamp: number };
  return { device: deviceId, name, start: Number(startTimestamp) };
}
