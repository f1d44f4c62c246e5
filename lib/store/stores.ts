import { MINUTE } from '../contract/duration.ts';
import type { EventType } from '../contract/events.ts';
import { createDestinations, type Destinations } from '../destinations/store.ts';
import { createDeployedStore, type DeployedStore } from '../engine/deployed.ts';
import { createMarkerIndex, type MarkerIndex } from '../media/marker-index.ts';
import type { AwsOptions } from '../platform/clients.ts';
import { createObjects, type Objects } from '../platform/objects.ts';
import { createQueues, type Queues } from '../platform/queues.ts';
import { createTable } from '../platform/table.ts';
import { createDocuments, type Documents } from '../runs/documents.ts';
import { createRunIndex, type RunIndex } from '../runs/listing.ts';
import { createRuns, type Runs } from '../runs/store.ts';
import { createPurges, type Purges } from '../tenants/purges.ts';
import { createTokens, type Tokens } from '../tenants/token-store.ts';
import { type Backlog, createBacklog } from './backlog.ts';
import { createDestinationStates, type DestinationStates } from './destination-states.ts';
import { createMedia, type Media } from './media.ts';

/**
 * How long a dispatch may stay unconfirmed before the sweeper has it sent again. With the sweeper's own minute this
 * stays inside SQS's five minutes of deduplication, so a message that did go out is not doubled.
 */
export const REPAIR_AFTER = 2 * MINUTE;

/** Where a deployment keeps things. */
export interface Resources {
  readonly tableName: string;
  readonly documentsBucket: string;
  readonly workflowsQueueUrl: string;
  readonly repairAfterMs?: number;
  readonly eventTypes?: readonly EventType[];
}

export interface Stores {
  readonly runs: Runs;
  readonly runIndex: RunIndex;
  readonly backlog: Backlog;
  readonly states: DestinationStates;
  readonly deployed: DeployedStore;
  readonly tokens: Tokens;
  readonly destinations: Destinations;
  readonly media: Media;
  readonly markerIndex: MarkerIndex;
  readonly purges: Purges;
  readonly documents: Documents;
  readonly objects: Objects;
  readonly queues: Queues;
  readonly repairAfterMs: number;
  /** The events that the deployment publishes. A write that causes one stores it as owed. */
  readonly eventTypes: readonly EventType[];
}

export function createStores(resources: Resources, aws: AwsOptions = {}): Stores {
  const { tableName, documentsBucket, workflowsQueueUrl, repairAfterMs = REPAIR_AFTER, eventTypes = [] } = resources;
  const table = createTable(tableName, aws);
  const objects = createObjects(aws);
  const documents = createDocuments(objects, documentsBucket);
  const markerIndex = createMarkerIndex(table);
  return {
    runs: createRuns(table, repairAfterMs),
    runIndex: createRunIndex(table),
    backlog: createBacklog(table),
    states: createDestinationStates(table),
    deployed: createDeployedStore(table),
    tokens: createTokens(table),
    destinations: createDestinations(table),
    media: createMedia(table, documents, markerIndex),
    markerIndex,
    purges: createPurges(table),
    documents,
    objects,
    queues: createQueues(workflowsQueueUrl, documentsBucket, objects, aws),
    repairAfterMs,
    eventTypes,
  };
}
