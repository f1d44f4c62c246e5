import { setTimeout as sleep } from 'node:timers/promises';
import { Outage } from '../../contract/errors.ts';
import { hash, newNonce, type Tenant } from '../../contract/identities.ts';
import { tenantKey } from '../../platform/layout.ts';
import type { Item, Key, Table } from '../../platform/table.ts';

// All the workflows of one project, or of one organisation, are one item. So a hand-off reads its tenant's in one
// call, and the limits on them together hold under any race.

export interface StoredWorkflow {
  readonly key: string;
  readonly version: number;
  readonly updatedAt: number;
  /** JSON text, as its tenant wrote it. */
  readonly definition: string;
  /** What its conditions count towards the limit. */
  readonly work: number;
}

export interface Shelf {
  readonly workflows: readonly StoredWorkflow[];
  /** The last versions of those deleted most recently. A key that is used again counts on from there. */
  readonly deleted: readonly Pick<StoredWorkflow, 'key' | 'version'>[];
}

export interface WorkflowStore {
  /** In the order of their owners. */
  read(owners: readonly Tenant[]): Promise<Shelf[]>;
  /** Stores what `change` makes of the shelf. It is called again after a lost race. */
  update(owner: Tenant, change: (shelf: Shelf) => Shelf): Promise<{ before: Shelf; after: Shelf }>;
}

const MAX_TRIES = 12;
/** How many writes an item remembers, so that a request recognises its own after a lost answer. */
const KEPT_NONCES = 20;

function keyOf(owner: Tenant): Key {
  return { pk: `workflows#${hash(tenantKey(owner)).slice(0, 32)}`, sk: 'definitions' };
}

function shelfOf(item: Item | undefined): Shelf {
  return item ? JSON.parse(String(item.shelf)) : { workflows: [], deleted: [] };
}

export function createWorkflowStore(table: Table): WorkflowStore {
  return {
    read: async (owners) => (await table.getAll(owners.map(keyOf))).map(shelfOf),

    async update(owner, change) {
      const nonce = newNonce();
      let tried: { before: Shelf; after: Shelf } | undefined;
      for (let tries = 0; tries < MAX_TRIES; tries++) {
        const item = await table.get(keyOf(owner));
        const writers = item ? String(item.by).split(' ') : [];
        if (tried && writers.includes(nonce)) return tried;
        const before = shelfOf(item);
        tried = { before, after: change(before) };
        const by = [nonce, ...writers].slice(0, KEPT_NONCES).join(' ');
        const unchanged = { text: item ? '#by = :by' : 'attribute_not_exists(#pk)', values: { by: item?.by } };
        const next = { ...keyOf(owner), tenant: tenantKey(owner), shelf: JSON.stringify(tried.after), by };
        if (await table.put(next, unchanged)) return tried;
        await sleep(Math.random() * 20 * 2 ** Math.min(tries, 5));
      }
      throw new Outage("the tenant's workflows keep changing");
    },
  };
}
