import type { EventType } from '../contract/events.ts';
import type { DeliveryStores } from '../delivery/backend.ts';
import { createSetbacks } from '../delivery/health/setbacks.ts';
import { createWatchlist } from '../delivery/health/watchlist.ts';
import { createRosters } from '../delivery/rosters.ts';
import { createBacklog } from '../delivery/rows.ts';
import { createDestinationStates } from '../delivery/state.ts';
import { createDestinations } from '../destinations/store.ts';
import type { Artifacts } from '../media/artifacts.ts';
import { createArtifacts } from '../media/artifacts.ts';
import type { AwsOptions } from '../platform/clients.ts';
import { createObjects } from '../platform/objects.ts';
import type { QueueNames } from '../platform/queues.ts';
import { createQueues } from '../platform/queues.ts';
import { REPAIR_AFTER } from '../platform/services.ts';
import type { Table } from '../platform/table.ts';
import { createTable } from '../platform/table.ts';
import { createDocuments } from '../runs/documents.ts';
import { createRunIndex } from '../runs/listing.ts';
import { createRuns } from '../runs/store.ts';
import { createTenantList } from '../tenants/tenant-list.ts';

/** Where a deployment keeps things. */
export interface Resources {
  readonly tableName: string;
  readonly documentsBucket: string;
  readonly queueNames: QueueNames;
  readonly repairAfterMs?: number;
  readonly eventTypes?: readonly EventType[];
}

export type CoreStores = DeliveryStores & { readonly table: Table; readonly artifacts: Artifacts };

/** What delivering a stage and taking its result need. The functions that do only that load no other store. */
export function createDeliveryStores(resources: Resources, aws: AwsOptions = {}): CoreStores {
  const { tableName, documentsBucket, queueNames, repairAfterMs = REPAIR_AFTER, eventTypes = [] } = resources;
  const table = createTable(tableName, aws);
  const objects = createObjects(aws);
  const destinations = createDestinations(table);
  return {
    table,
    objects,
    destinations,
    documents: createDocuments(objects, documentsBucket),
    queues: createQueues(queueNames, documentsBucket, objects, aws),
    runs: createRuns(table, repairAfterMs),
    runIndex: createRunIndex(table),
    backlog: createBacklog(table),
    states: createDestinationStates(table, destinations),
    rosters: createRosters(table, repairAfterMs),
    setbacks: createSetbacks(table),
    watchlist: createWatchlist(table),
    tenantList: createTenantList(table),
    artifacts: createArtifacts(table, objects, documentsBucket),
    repairAfterMs,
    eventTypes,
  };
}
