import type { Tenant } from '../contract/identities.ts';
import { INDEXES, ITEM_FORMAT, tenantKey } from '../platform/layout.ts';
import { pagesOf, type Table } from '../platform/table.ts';
import { entryKey, expiryAttributes, labelHash, placeOf } from './entries.ts';

/** That a replay has been launched on a recording. */
export interface Trial {
  readonly label: string;
  readonly tenant: Tenant;
  readonly key: string;
  readonly at: number;
}

/** Each trial is an entry of its recording, and so is erased and expires with it. The `byOwner` index lists them. */
export interface Replays {
  note(trial: Trial, retentionMs: number | undefined): Promise<void>;
  /** The trials of one label, or of all. The index lags behind the table. */
  list(label?: string): AsyncGenerator<Trial[]>;
}

/** Not base64url, so no tenant has this key. */
const OWNER = '#replays';

export function createReplays(table: Table): Replays {
  return {
    async note(trial, retentionMs) {
      const { label, tenant, at } = trial;
      const place = placeOf(tenant, trial.key);
      const key = entryKey(place, `replay#${labelHash(label)}`);
      const listing = { owner: OWNER, listed: `${labelHash(label)}#${place.recording}`, head: JSON.stringify(trial) };
      const entry = { v: ITEM_FORMAT, tenant: tenantKey(tenant), replay: label, at, since: at };
      await table.put({ ...key, ...listing, ...entry, ...expiryAttributes(key, at, retentionMs) });
    },

    async *list(label) {
      const text = label === undefined ? '#owner = :owner' : '#owner = :owner AND begins_with(#listed, :label)';
      const where = { text, values: { owner: OWNER, label: label && labelHash(label) } };
      for await (const items of pagesOf(table, { index: INDEXES.byOwner.name, where })) {
        yield items.map(({ head }) => JSON.parse(String(head)));
      }
    },
  };
}
