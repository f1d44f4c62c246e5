import type { Binding } from '../../config/config.ts';
import type { Release } from '../../contract/messages.ts';
import type { Listing } from '../../destinations/directory.ts';
import type { Received } from '../../platform/batch.ts';
import type { Attempt, OpenStage, Run } from '../../workflow/run.ts';
import type { StageAddress } from '../../workflow/transitions.ts';

export interface Arrival extends Received {
  /** When the function's time is up. */
  readonly endsAt: number;
}

/** One message, with all that was looked up for it. */
export interface Job {
  readonly arrival: Arrival;
  readonly release?: Release;
  readonly run: Run;
  readonly stage: OpenStage;
  readonly address: StageAddress;
  /** Those of this dispatch. */
  readonly attempts: readonly Attempt[];
  readonly binding: Binding;
  readonly listing: Listing;
}
