import { SECOND } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import { type JsonObject, parseJson } from '../contract/json.ts';
import { RESPONSE_BUDGET, responseCost } from '../contract/limits.ts';
import { parseTime } from '../runs/filter.ts';
import type { StoredEntry } from '../store/media.ts';
import type { Stores } from '../store/stores.ts';
import type { MarkerFilter } from './marker-index.ts';

export const MARKER_FILTERS = ['device', 'name', 'from', 'to'] as const;

export interface MarkerPage {
  readonly markers: JsonObject[];
  readonly nextCursor: string | null;
}

/** Reads the filters of a search, from a query string or from flags. An empty value counts as absent. */
export function parseMarkerFilter(given: Partial<Record<keyof MarkerFilter, string>>, now: number): MarkerFilter {
  const [from, to] = (['from', 'to'] as const).map((name) =>
    given[name] ? Math.ceil(parseTime(name, given[name], now) / SECOND) : undefined,
  );
  return { device: given.device || undefined, name: given.name?.trim() || undefined, from, to };
}

/** A marker as it is shown: what was sent, with its recordings and the run and stage that last wrote it. */
export function markerView(text: string, { mediaKeys, writer }: StoredEntry): JsonObject {
  return { ...(parseJson(text) as JsonObject), mediaKeys: mediaKeys ?? [], ...writer };
}

/** A page of a tenant's markers by their start. It is shorter than `limit` when one answer cannot hold them. */
export async function searchMarkers(
  { markerIndex, media, documents }: Stores,
  tenant: Tenant,
  filter: MarkerFilter,
  { limit, cursor }: { limit: number; cursor?: string },
): Promise<MarkerPage> {
  const rows = await markerIndex.find(tenant, filter, { limit: limit + 1, cursor });
  const ids = rows.slice(0, limit).map(({ id }) => id);
  const markers: JsonObject[] = [];
  let [taken, used] = [0, 0];
  for (const entry of await media.readShared(tenant, ids)) {
    if (entry) {
      const marker = markerView(await documents.read(entry.document), entry);
      used += responseCost(JSON.stringify(marker));
      if (markers.length > 0 && used > RESPONSE_BUDGET) break;
      markers.push(marker);
    }
    taken++;
  }
  return { markers, nextCursor: taken < rows.length ? (rows[taken - 1]?.cursor ?? null) : null };
}
