import { MINUTE } from '../contract/duration.ts';
import type { EventType } from '../contract/events.ts';
import type { Queues } from './queues.ts';
import type { Objects } from './s3.ts';

/**
 * How long a dispatch may stay unconfirmed before the sweeper has it sent again. With the sweeper's own minute this
 * stays inside SQS's five minutes of deduplication, so a message that did go out is not doubled.
 */
export const REPAIR_AFTER = 2 * MINUTE;

/** What every feature has besides its own stores. */
export interface Services {
  readonly objects: Objects;
  readonly queues: Queues;
  readonly repairAfterMs: number;
  /** The events that the deployment publishes. A write that causes one stores it as owed. */
  readonly eventTypes: readonly EventType[];
}
