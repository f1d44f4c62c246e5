declare module 'dynalite' {
  import type { Server } from 'node:http';

  export default function dynalite(options: { path?: string; createTableMs?: number }): Server;
}

declare module 'dynalite/db/index.js' {
  interface IndexDb {
    put(key: string, value: unknown, done: () => void): void;
    del(key: string, done: () => void): void;
  }

  interface Range {
    gte: string;
    lt: string;
  }

  export interface Put {
    type: 'put';
    key: string;
    value: unknown;
  }

  export interface Table {
    readonly TableName: string;
    readonly GlobalSecondaryIndexes?: readonly unknown[];
  }

  export interface Store {
    readonly db: {
      open(): Promise<void>;
      iterator<Value>(range: Range): AsyncIterable<[string, Value]>;
      clear(range: Range): Promise<void>;
      batch(puts: Put[]): Promise<void>;
      put(key: string, value: unknown): Promise<void>;
    };
    getIndexDb(type: string, table: string, index: string): IndexDb;
  }

  const internals: {
    create(options: object): Store;
    getIndexActions(
      indexes: readonly unknown[],
      before: unknown,
      after: unknown,
      table: Table,
    ): { puts: { index: string; key: string; item: unknown }[] };
  };
  export default internals;
}
