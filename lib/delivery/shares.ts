import { LRUCache } from 'lru-cache';
import type { RuntimeConfig } from '../config/config.ts';
import type { Tenant } from '../contract/identities.ts';
import { organisationShare } from '../contract/identities.ts';
import type { Listing } from '../destinations/listing.ts';

// A share is what one customer can take of delivery. It belongs to an organisation, however many projects and
// destinations that has, or to a destination of the file. It has some lanes on the direct path, and one pump.
//
// A lane is a message group. SQS hands a group to one consumer at a time, so a share whose messages fall into N lanes
// never occupies more than N invocations, whichever instances they run on, and that takes no call.

export function shareOf({ id, tenant }: Listing): string {
  return tenant ? organisationShare(tenant) : id;
}

/** The same for a destination that is known only by its id, and may have been deleted. `tenant` is that of a stage there. */
export function shareAt({ listings }: Pick<RuntimeConfig, 'listings'>, destination: string, tenant: Tenant): string {
  return listings.some(({ id }) => id === destination) ? destination : organisationShare(tenant);
}

const turns = new LRUCache<string, number>({ max: 10_000 });

/** Two deliveries in one lane wait for each other, so lanes are taken in turn and not by chance. */
export function nextLane(share: string, lanes: number): number {
  const lane = ((turns.get(share) ?? Math.floor(Math.random() * lanes)) + 1) % lanes;
  turns.set(share, lane);
  return lane;
}

export function laneGroup(share: string, lane: number): string {
  return `lane.${share}.${lane}`;
}

export function isLane(group: string): boolean {
  return group.startsWith('lane.');
}
