import { SECOND } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import { type JsonObject, parseJson } from '../contract/json.ts';
import { RESPONSE_BUDGET, responseCost } from '../contract/limits.ts';
import type { RunStores } from '../runs/backend.ts';
import { MAX_PAGE_SIZE, parseTime } from '../runs/filter.ts';
import type { Artifacts } from './artifacts.ts';
import type { Erasures } from './erasures.ts';
import type { MarkerFilter, MarkerIndex } from './marker-index.ts';
import type { Removal } from './removal.ts';
import type { Replays } from './replays.ts';
import type { Media, StoredEntry } from './store.ts';

export interface MediaStores extends RunStores {
  readonly media: Media;
  readonly markerIndex: MarkerIndex;
  readonly artifacts: Artifacts;
  readonly removal: Removal;
  readonly erasures: Erasures;
  readonly replays: Replays;
}

export const MARKER_FILTERS = ['device', 'name', 'from', 'to', 'replay'] as const;

/** Bounds the work of one request whose rows lead to markers that are left out or have expired. */
const MAX_READS = 10;

export interface MarkerPage {
  readonly markers: JsonObject[];
  readonly nextCursor: string | null;
}

/** Reads the filters of a search, from a query string or from flags. An empty value counts as absent. */
export function parseMarkerFilter(given: Partial<Record<keyof MarkerFilter, string>>, now: number): MarkerFilter {
  const [from, to] = (['from', 'to'] as const).map((name) =>
    given[name] ? Math.ceil(parseTime(name, given[name], now) / SECOND) : undefined,
  );
  return {
    device: given.device || undefined,
    name: given.name?.trim() || undefined,
    from,
    to,
    replay: given.replay || undefined,
  };
}

/** A marker as it is shown: what was sent, with its recordings and the run and stage that last wrote it. */
export function markerView(text: string, { mediaKeys, writer }: StoredEntry): JsonObject {
  return { ...(parseJson(text) as JsonObject), mediaKeys: mediaKeys ?? [], ...writer };
}

/** A page of a tenant's markers by their start. It is shorter than `limit` when one answer cannot hold them. */
export async function searchMarkers(
  { markerIndex, media, documents }: MediaStores,
  tenant: Tenant,
  filter: MarkerFilter,
  { limit, cursor }: { limit: number; cursor?: string },
): Promise<MarkerPage> {
  const markers: JsonObject[] = [];
  let [after, used] = [cursor, 0];
  for (let reads = 0; reads < MAX_READS && markers.length < limit; reads++) {
    const size = reads === 0 ? limit : MAX_PAGE_SIZE;
    const rows = await markerIndex.find(tenant, filter, { limit: size + 1, cursor: after });
    const ids = rows.flatMap(({ id }) => id ?? []).slice(0, limit - markers.length);
    const entries = await media.readShared(tenant, ids);
    for (const { id, cursor: past } of rows) {
      if (id !== undefined && !ids.includes(id)) break;
      const entry = id === undefined ? undefined : entries[ids.indexOf(id)];
      if (entry) {
        const marker = markerView(await documents.read(entry.document), entry);
        used += responseCost(JSON.stringify(marker));
        if (markers.length > 0 && used > RESPONSE_BUDGET) return { markers, nextCursor: after ?? null };
        markers.push(marker);
      }
      after = past;
    }
    if (rows.length <= size && (rows.at(-1)?.cursor ?? after) === after) return { markers, nextCursor: null };
  }
  return { markers, nextCursor: after ?? null };
}
