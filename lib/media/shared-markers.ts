import { hash, type Tenant } from '../contract/identities.ts';
import { type JsonObject, parseJson } from '../contract/json.ts';
import { pauseAfterConflict } from '../platform/conflicts.ts';
import { ITEM_FORMAT, sortableTime, tenantKey } from '../platform/layout.ts';
import { type Attributes, type Expression, type Item, type Key, pagesOf, type Table } from '../platform/table.ts';
import { type Documents, decodeDocument, encodeDocument } from '../runs/documents.ts';
import { recordingKey } from '../runs/item.ts';
import { type EntryItem, entryKey, type Place, placeOf, valueFolder } from './entries.ts';
import { identityOf, type MarkerIndex } from './marker-index.ts';

// Several recordings may send the same marker. It is one item, which shows what was sent last and has a slot for each
// recording. Each recording's entry links to it, and keeps as `sent` what that recording said, so that the marker can
// fall back on another's words when one recording goes.

export interface SharedMarkers {
  /** The recording's link must be stored first. */
  attach(tenant: Tenant, key: string, link: EntryItem, value: unknown): Promise<void>;
  /** Takes a link's recording out of its marker, and deletes the marker if that was its last. */
  detach(place: Place, link: EntryItem): Promise<void>;
  /** The keys of all its recordings. */
  recordingsOf(tenant: Tenant, marker: Item): Promise<string[]>;
}

interface Slot {
  readonly key: string;
  readonly at: number;
  /** Its attribute, or the key of its row. Release 0.1 kept a list in place of slots. */
  readonly name?: string;
}

export const INLINE_BYTES = 8192;
/** Keeps the item small when a stage sends one marker for every recording of a device. Older slots become rows. */
const MAX_SLOTS = 50;
/** Each write pushes one slot out. It moves that and two more, so that writers at once do not all move the same hundred. */
const MOVED_AT_ONCE = 3;
const SLOT = 'sentFor';

export function sharedKey(tenant: Tenant, id: string): Key {
  return { pk: id, sk: tenantKey(tenant) };
}

/** The recordings that a marker was last sent for. */
export function mediaKeysOf(marker: Item): string[] {
  return [...new Set(slotsOf(marker).map(({ key }) => key))].slice(-MAX_SLOTS);
}

export function createSharedMarkers(table: Table, documents: Documents, markerIndex: MarkerIndex): SharedMarkers {
  const overflowOf = (tenant: Tenant, id: string): string => `slots#${hash(tenantKey(tenant), id).slice(0, 32)}`;
  const rowOf = ({ tenant, recording }: Place, id: string): Key => ({ pk: overflowOf(tenant, id), sk: recording });
  const inOverflow = (tenant: Tenant, id: string): Expression => ({
    text: '#pk = :pk',
    values: { pk: overflowOf(tenant, id) },
  });

  async function trim(tenant: Tenant, marker: Item): Promise<void> {
    const named = slotsOf(marker).filter(({ name }) => name);
    const stale = named.slice(0, -MAX_SLOTS).slice(-MOVED_AT_ONCE);
    if (stale.length === 0) return;
    const rows = stale.map(({ key, at }) => ({ ...rowOf(placeOf(tenant, key), marker.pk), key, at }));
    await Promise.all(rows.map((row) => table.put({ ...row, tenant: tenantKey(tenant) })));
    const set = { ...emptied(stale), overflows: 1 };
    await table.update(marker, { set, add: { writes: 1 }, condition: { text: 'attribute_exists(#pk)' } });
  }

  /** The slot of a recording that stays, for a marker whose item has none left. */
  async function fromOverflow(place: Place, marker: Item): Promise<Slot[]> {
    if (!marker.overflows) return [];
    const { items } = await table.query({ where: inOverflow(place.tenant, marker.pk), limit: 1 });
    return items.map(({ key, at }) => ({ key: String(key), at: Number(at) }));
  }

  /** What the marker shows once `heir` is its latest recording. */
  async function contentFrom(tenant: Tenant, heir: Slot, marker: Item, shown: JsonObject): Promise<Attributes> {
    const place = placeOf(tenant, heir.key);
    const key = entryKey(place, marker.pk);
    const link: EntryItem = (await table.get(key)) ?? key;
    if (link.sent !== undefined) return contentOf(link);
    // Before release 0.3 a link kept no words of its own.
    const text = JSON.stringify({ ...shown, mediaKeys: [heir.key] });
    const document = await documents.keep(valueFolder(place, link), text, INLINE_BYTES);
    const set = { sent: encodeDocument(document), large: typeof document === 'object' ? 1 : undefined };
    await table.update(key, { set, condition: { text: 'attribute_exists(#pk) AND attribute_not_exists(#sent)' } });
    return contentOf({ ...link, ...set, at: link.at ?? heir.at });
  }

  /** False if the marker changed meanwhile. */
  async function tryDetach(place: Place, link: EntryItem, marker: Item): Promise<boolean> {
    const { tenant, recording } = place;
    const isOwn = (key: unknown): boolean => recordingKey(tenant, String(key)) === recording;
    const { own = [], others = [] } = Object.groupBy(slotsOf(marker), ({ key }) => (isOwn(key) ? 'own' : 'others'));
    // The recording has sent it again since.
    if (own.some(({ at }) => at > (link.at ?? Number.POSITIVE_INFINITY))) return true;
    if (marker.overflows) await table.remove(rowOf(place, marker.pk));

    const document = decodeDocument(marker.document);
    const shown = document === undefined ? undefined : (parseJson(await documents.read(document)) as JsonObject);
    const showsOwn = shown !== undefined && [shown.mediaKeys].flat().some(isOwn);
    // The link then leads to the object, which release 0.2 kept outside the recording's folder.
    if (showsOwn && typeof document === 'object' && link.sent === undefined) {
      await table.update(link, { set: { sent: marker.document }, condition: { text: 'attribute_exists(#pk)' } });
    }
    const { writes } = marker;
    const condition = {
      text: writes === undefined ? 'attribute_exists(#pk) AND attribute_not_exists(#writes)' : '#writes = :writes',
      values: { writes },
    };
    const heir = others.at(-1) ?? (await fromOverflow(place, marker))[0];
    if (!heir) {
      if (shown) await markerIndex.remove(tenant, marker.pk, identityOf(shown));
      return table.remove(marker, condition);
    }
    // An earlier try may have deleted the rows, just as another recording came.
    if (shown) await markerIndex.add(tenant, marker.pk, identityOf(shown));
    const listed = others.filter(({ name }) => !name).map(({ key }) => key);
    const set = {
      ...emptied(own),
      ...(others.length === 0 && slotFor(heir.key, heir.at)),
      mediaKeys: listed.length > 0 ? JSON.stringify(listed) : undefined,
      ...(showsOwn && (await contentFrom(tenant, heir, marker, shown))),
    };
    return Boolean(await table.update(marker, { set, add: { writes: 1 }, condition }));
  }

  return {
    // Many recordings may send one marker at once, so nothing here reads first. The slot comes before the content, so
    // that a marker never shows the words of a recording that it does not name.
    async attach(tenant, key, link, value) {
      const [shared, at, add] = [sharedKey(tenant, link.sk), link.at ?? 0, { writes: 1 }];
      const marker = await table.update(shared, { set: slotFor(key, at), add, readBack: true });
      const isNewest = { text: 'attribute_exists(#pk) AND (attribute_not_exists(#at) OR #at <= :at)', values: { at } };
      await table.update(shared, { set: { ...contentOf(link), v: ITEM_FORMAT }, add, condition: isNewest });
      await markerIndex.add(tenant, link.sk, identityOf(value));
      if (marker) await trim(tenant, marker);
    },

    async detach(place, link) {
      for (let tries = 1; ; await pauseAfterConflict(tries++)) {
        const marker = await table.get(sharedKey(place.tenant, link.sk));
        if (!marker || (await tryDetach(place, link, marker))) return;
      }
    },

    async recordingsOf(tenant, marker) {
      const rows = marker.overflows
        ? await Array.fromAsync(pagesOf(table, { where: inOverflow(tenant, marker.pk) }))
        : [];
      return [...new Set([...rows.flat(), ...slotsOf(marker)].map(({ key }) => String(key)))];
    },
  };
}

function contentOf({ sent, runId, operation, at, expiresAt }: EntryItem): Attributes {
  return { document: sent, runId, operation, at, expiresAt };
}

function slotFor(key: string, at: number): Attributes {
  return { [`${SLOT}${Number.parseInt(hash(key).slice(0, 12), 16)}`]: `${sortableTime(at)}${key}` };
}

function emptied(slots: readonly Slot[]): Attributes {
  return Object.fromEntries(slots.flatMap(({ name }) => (name ? [[name, undefined]] : [])));
}

/** Oldest first. */
function slotsOf(marker: Item): Slot[] {
  const listed: string[] = JSON.parse(String(marker.mediaKeys ?? '[]'));
  const digits = sortableTime(0).length;
  const named = Object.entries(marker)
    .filter(([name]) => name.startsWith(SLOT))
    .sort(([, a], [, b]) => (String(a) < String(b) ? -1 : 1))
    .map(([name, value]) => ({ name, at: Number(String(value).slice(0, digits)), key: String(value).slice(digits) }));
  return [...listed.map((key) => ({ key, at: 0 })), ...named];
}
