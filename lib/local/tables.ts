import type { Server } from 'node:http';
import dynalite from 'dynalite';
import internals, { type Put, type Store, type Table } from 'dynalite/db/index.js';
import { CommandError } from '../contract/errors.ts';

// dynalite's indexes differ from DynamoDB's in two ways. This reaches into its store, so its version is pinned.

/** Starts dynalite. Its indexes are read from a copy in memory, which gets each write `lagMs` late. */
export async function startTables(path: string | undefined, lagMs: number): Promise<Server> {
  const { create } = internals;
  const stores: Store[] = [];
  internals.create = (options) => {
    stores.push(create(options));
    return stores[0] as Store;
  };
  const server = dynalite({ path, createTableMs: 0 });
  internals.create = create;
  const [store] = stores;
  if (store && path) {
    await store.db.open().catch((error: Error) => {
      if ((error.cause as NodeJS.ErrnoException | undefined)?.code !== 'LEVEL_LOCKED') throw error;
      throw new CommandError('in_use', `another command is using ${path}; try again when it has ended`);
    });
    await rebuildIndexes(store);
  }
  if (store && lagMs > 0) await delayIndexes(store, lagMs);
  return server;
}

const startingWith = (prefix: string): { gte: string; lt: string } => ({ gte: prefix, lt: `${prefix}\x7f` });

/** dynalite writes an item's index entries before the item, so a kill in between leaves some stray and some missing. */
async function rebuildIndexes({ db }: Store): Promise<void> {
  await db.clear(startingWith('index-'));
  for await (const [, table] of db.iterator<Table>(startingWith('table~'))) {
    const { TableName, GlobalSecondaryIndexes: indexes = [] } = table;
    const puts: Put[] = [];
    for await (const [, item] of db.iterator(startingWith(`item-${TableName}~`))) {
      for (const entry of internals.getIndexActions(indexes, undefined, item, table).puts)
        puts.push({ type: 'put', key: `index-global~${TableName}~${entry.index}~${entry.key}`, value: entry.item });
    }
    await db.batch(puts);
  }
}

/** dynalite's own indexes never lag. */
async function delayIndexes(store: Store, lagMs: number): Promise<void> {
  const late = internals.create({});
  for await (const [key, value] of store.db.iterator(startingWith('index-'))) await late.db.put(key, value);
  const { getIndexDb } = store;
  const later = (write: () => void): void => void setTimeout(write, lagMs).unref();
  const ignore = (): void => undefined;
  store.getIndexDb = (...name) => {
    const [stored, copy] = [getIndexDb(...name), late.getIndexDb(...name)];
    return {
      ...copy,
      put(key, value, done) {
        stored.put(key, value, done);
        later(() => copy.put(key, value, ignore));
      },
      del(key, done) {
        stored.del(key, done);
        later(() => copy.del(key, ignore));
      },
    };
  };
}
