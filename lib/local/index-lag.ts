import type { Server } from 'node:http';
import dynalite from 'dynalite';
import internals, { type Store } from 'dynalite/db/index.js';

// dynalite writes an index together with its table. This reaches into its store, so its version is pinned.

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
  if (store && lagMs > 0) await delayIndexes(store, lagMs);
  return server;
}

/** The stored index is written at once, so a process that is killed loses no entry. */
async function delayIndexes(store: Store, lagMs: number): Promise<void> {
  const late = internals.create({});
  for await (const [key, value] of store.db.iterator({ gte: 'index-', lt: 'index.' })) await late.db.put(key, value);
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
