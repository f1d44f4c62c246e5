import type { Capabilities, DestinationBase } from '../../core/destination.ts';

/** It has no address: its stages wait in the backlog until a worker claims them. */
export interface PullDestination extends DestinationBase {
  readonly provider: 'pull';
}

export const capabilities: Capabilities = { pulled: true };
