import type { Tenant } from '../contract/identities.ts';
import type { Policy } from './core/destination.ts';
import type { Destination } from './providers/index.ts';

/** A destination as every function may know it: without its address or its secrets. */
export interface Listing extends Policy {
  /** 24 hex characters, the same for as long as it exists, and safe in a key or a message group. */
  readonly id: string;
  /** What people call it: `integration/destination`, or the operation for which a tenant stored it. */
  readonly name: string;
  readonly provider: Destination['provider'];
  /** Who stored it; `projectId` is `*` for an organisation. A destination of the file has none. */
  readonly tenant?: Tenant;
  /** A stored destination that is deleted and set again keeps its id, and gets a new `createdAt`. */
  readonly createdAt?: number;
}
