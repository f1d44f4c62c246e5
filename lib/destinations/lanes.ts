import { LRUCache } from 'lru-cache';
import { fileDestinationId, type Listing, type Reference } from './directory.ts';

// SQS hands a message group to one consumer at a time. So a destination whose messages fall into N groups, its
// lanes, never occupies more than N invocations, whichever instances they run on, and that takes no call.

export interface Lanes {
  readonly count: number;
  /** How many of one lane's messages may be delivered at once. */
  readonly width: number;
}

interface Deployment {
  readonly operations: readonly { name: string; maxConcurrency: number; fairShare?: number }[];
  readonly bindings: readonly Reference[];
}

/** Nothing for a destination that has its operation to itself and no limit: each stage is then a group of its own. */
export function lanesOf(deployment: Deployment, listing: Listing, operation: string): Lanes | undefined {
  const { fairShare, maxConcurrency = 1 } = deployment.operations.find(({ name }) => name === operation) ?? {};
  if (listing.maxConcurrency === undefined) {
    return fairShare === undefined ? undefined : { count: fairShare, width: Number.POSITIVE_INFINITY };
  }
  // Each operation has a queue of its own, so they divide the limit.
  const limit = Math.max(1, Math.floor(listing.maxConcurrency / operationsOf(deployment, listing)));
  const count = Math.min(limit, fairShare ?? maxConcurrency);
  return { count, width: Math.floor(limit / count) };
}

function operationsOf({ bindings }: Deployment, { id, tenant }: Listing): number {
  if (tenant) return 1;
  const named = [...Map.groupBy(bindings, ({ destination }) => destination ?? '')];
  const [, own = []] = named.find(([name]) => fileDestinationId(name) === id) ?? [];
  return Math.max(1, new Set(own.map(({ operation }) => operation)).size);
}

const turns = new LRUCache<string, number>({ max: 10_000 });

/** Two deliveries in one lane wait for each other, so lanes are taken in turn and not by chance. */
export function nextLane(id: string, { count }: Lanes): number {
  const lane = ((turns.get(id) ?? Math.floor(Math.random() * count)) + 1) % count;
  turns.set(id, lane);
  return lane;
}

export function laneGroup(id: string, lane: number): string {
  return `lane.${id}.${lane}`;
}

export function parseLane(group: string): { readonly id: string; readonly lane: number } | undefined {
  const [, id, lane] = /^lane\.(\w+)\.(\d+)$/.exec(group) ?? [];
  return id === undefined ? undefined : { id, lane: Number(lane) };
}
