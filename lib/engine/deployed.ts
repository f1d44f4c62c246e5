import type { Table } from '../platform/table.ts';

/** What the sweeper last knew of the configuration, to notice when a deployment takes an operation away. */
export interface Deployed {
  readonly operations: readonly string[];
  /** Since when one is gone. Until every open run has been woken, `after` says how far that has come. */
  readonly removedAt?: number;
  readonly after?: string;
}

export interface DeployedStore {
  get(): Promise<Deployed | undefined>;
  put(deployed: Deployed): Promise<void>;
}

const KEY = { pk: 'deployed', sk: 'operations' };

export function createDeployedStore(table: Table): DeployedStore {
  return {
    async get() {
      const item = await table.get(KEY);
      return item && JSON.parse(String(item.record));
    },
    put: async (deployed) => void (await table.put({ ...KEY, record: JSON.stringify(deployed) })),
  };
}
