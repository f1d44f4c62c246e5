declare module 'dynalite' {
  import type { Server } from 'node:http';

  export default function dynalite(options: { path?: string; createTableMs?: number }): Server;
}

declare module 'dynalite/db/index.js' {
  interface IndexDb {
    put(key: string, value: unknown, done: () => void): void;
    del(key: string, done: () => void): void;
  }

  export interface Store {
    readonly db: {
      iterator(range: { gte: string; lt: string }): AsyncIterable<[string, unknown]>;
      put(key: string, value: unknown): Promise<void>;
    };
    getIndexDb(type: string, table: string, index: string): IndexDb;
  }

  const internals: { create(options: object): Store };
  export default internals;
}
