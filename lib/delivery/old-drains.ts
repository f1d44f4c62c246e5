import { organisationShare } from '../contract/identities.ts';
import { destinationPartition } from '../destinations/store.ts';
import { INDEXES } from '../platform/layout.ts';
import type { Table } from '../platform/table.ts';
import type { DeliveryBackend } from './backend.ts';
import { callPump } from './backlog.ts';
import { shareOf } from './shares.ts';
import { stateKey } from './state.ts';

// Version 0.2.0 had the engine drain each backlog, by a step that it stored in the destination's state and sent as a
// message. Its rows are today's rows. This hands such a backlog to its pump.

export interface OldDrains {
  /** The destinations that still have a step. */
  list(): Promise<string[]>;
  heldAt(id: string): Promise<number>;
  forget(id: string): Promise<void>;
}

export function createOldDrains(table: Table): OldDrains {
  return {
    async list() {
      const where = { text: '#dueShard = :shard', values: { shard: 'backlogs' } };
      const { items } = await table.query({ index: INDEXES.due.name, where });
      return items.map(({ pk }) => pk.slice(destinationPartition('').length));
    },
    heldAt: async (id) => Number((await table.get(stateKey(id)))?.held ?? 0),
    async forget(id) {
      const set = Object.fromEntries(
        ['step', 'drainAt', 'dueAt', 'dueShard', 'held', 'holds'].map((name) => [name, undefined]),
      );
      await table.update(stateKey(id), { set, condition: { text: 'attribute_exists(#pk)' } });
    },
  };
}

export async function takeOverDrain(
  backend: DeliveryBackend & { readonly oldDrains: OldDrains },
  id: string,
): Promise<void> {
  const { directory, backlog, oldDrains } = backend;
  const [listing, [row], held] = await Promise.all([
    directory.get(id),
    backlog.read(id, { limit: 1 }),
    oldDrains.heldAt(id),
  ]);
  const share = listing ? shareOf(listing) : row && organisationShare(row.tenant);
  const now = Date.now();
  if (share) await callPump(backend, share, id, now, { held, sortAt: now });
  await oldDrains.forget(id);
}
