import { decodeCursor, encodeCursor } from '../contract/cursors.ts';
import { hash, type Tenant } from '../contract/identities.ts';
import { INDEXES, tenantKey } from '../platform/layout.ts';
import type { Item, Table } from '../platform/table.ts';
import { NONE } from '../workflow/replay.ts';

// Each combination of filters has a listing of its own, sorted by start, so a search reads only what it returns.
// A row is in two of the four: in one by the table's key, and in one by the `byOwner` index. A marker's device, name
// and start are its identity, so its rows never move. A replay's marker has as many again, in the listings of its label.

export interface MarkerIdentity {
  /** Empty for a recording without a device. */
  readonly device: string;
  readonly name: string;
  /** Unix seconds. */
  readonly start: number;
  readonly replay?: string;
}

/** `from` and `to` are Unix seconds, and `to` is excluded. */
export interface MarkerFilter {
  readonly device?: string;
  readonly name?: string;
  readonly from?: number;
  readonly to?: number;
  /** A replay's label, or `none` for live markers. */
  readonly replay?: string;
}

export interface MarkerIndex {
  add(tenant: Tenant, id: string, marker: MarkerIdentity): Promise<void>;
  remove(tenant: Tenant, id: string, marker: MarkerIdentity): Promise<void>;
  /** The first markers after a cursor, each with the cursor that leads past it. One that the filter leaves out has no id. */
  find(
    tenant: Tenant,
    filter: MarkerFilter,
    page: { limit: number; cursor?: string },
  ): Promise<{ id?: string; cursor: string }[]>;
}

export const MARKER_PREFIX = 'marker#';

export function createMarkerIndex(table: Table): MarkerIndex {
  return {
    add: async (...marker) => void (await Promise.all(rowsOf(...marker).map((row) => table.put(row)))),
    remove: async (...marker) => void (await Promise.all(rowsOf(...marker).map((row) => table.remove(row)))),

    async find(tenant, filter, { limit, cursor }) {
      const start = sortableSeconds(filter.from ?? 0);
      const past = cursor === undefined ? start : `${decodeCursor(cursor, /^\d{16}#[0-9a-f]{64}$/)}#`;
      const from = [start, past].sort().at(-1) ?? start;
      const to = filter.to === undefined ? '~' : sortableSeconds(filter.to);
      if (from >= to) return [];
      const index = filter.device === undefined ? INDEXES.byOwner : undefined;
      const text = `#${index?.partitionKey ?? 'pk'} = :listing AND #${index?.sortKey ?? 'sk'} BETWEEN :from AND :to`;
      const where = { text, values: { listing: listingOf(tenant, filter), from, to } };
      const { items } = await table.query({ index: index?.name, where, limit });
      return items.map(({ sk, head }) => ({
        id: filter.replay === NONE && head !== undefined ? undefined : MARKER_PREFIX + sk.slice(sk.indexOf('#') + 1),
        cursor: encodeCursor(sk),
      }));
    },
  };
}

/** `head` marks a replay's rows, because the index shows that attribute. */
function rowsOf(tenant: Tenant, id: string, { device, name, start, replay }: MarkerIdentity): Item[] {
  const listed = `${sortableSeconds(start)}#${id.slice(MARKER_PREFIX.length)}`;
  const filters = [{}, { name }, ...(replay === undefined ? [] : [{ replay }, { name, replay }])];
  return filters.map((filter) => ({
    ...{ pk: listingOf(tenant, { ...filter, device }), sk: listed, owner: listingOf(tenant, filter), listed },
    ...{ tenant: tenantKey(tenant), head: replay === undefined ? undefined : 'replay' },
  }));
}

/** Live markers have no listings of their own: they are picked from those of all markers. */
function listingOf(tenant: Tenant, { device, name, replay }: MarkerFilter): string {
  const filter = { device, name, replay: replay === NONE ? undefined : replay };
  return `markers#${hash(tenantKey(tenant), JSON.stringify(filter)).slice(0, 32)}`;
}

/** A start may be any safe integer. */
function sortableSeconds(seconds: number): string {
  return String(Math.max(0, seconds)).padStart(16, '0');
}

/** The identity of a marker in its stored form. */
export function identityOf(marker: unknown): MarkerIdentity {
  const { deviceId, name, startTimestamp, replay } = marker as MarkerIdentity & {
    deviceId: string;
    startTimestamp: number;
  };
  return { device: deviceId, name, start: Number(startTimestamp), replay };
}
