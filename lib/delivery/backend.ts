import type { RuntimeConfig } from '../config/config.ts';
import type { Directory } from '../destinations/directory.ts';
import type { Destinations } from '../destinations/store.ts';
import type { Artifacts } from '../media/artifacts.ts';
import type { Backend, RunStores } from '../runs/backend.ts';
import type { TenantList } from '../tenants/tenant-list.ts';
import type { Setbacks } from './health/setbacks.ts';
import type { Watchlist } from './health/watchlist.ts';
import type { Rosters } from './rosters.ts';
import type { Backlog } from './rows.ts';
import type { DestinationStates } from './state.ts';

export interface DeliveryStores extends RunStores {
  readonly destinations: Destinations;
  readonly backlog: Backlog;
  readonly states: DestinationStates;
  readonly rosters: Rosters;
  readonly setbacks: Setbacks;
  readonly watchlist: Watchlist;
  readonly tenantList: TenantList;
}

/** Enough to find where a stage goes, and to hold it there. */
export interface DeliveryBackend extends DeliveryStores, Backend {
  readonly config: RuntimeConfig;
  readonly directory: Directory;
  readonly mediaBucket: string;
  readonly artifacts: Artifacts;
}
