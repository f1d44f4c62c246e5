import type { Services } from '../platform/services.ts';
import type { Telemetry } from '../platform/telemetry.ts';
import type { Documents } from './documents.ts';
import type { RunIndex } from './listing.ts';
import type { Runs } from './store.ts';

export interface RunStores extends Services {
  readonly runs: Runs;
  readonly runIndex: RunIndex;
  readonly documents: Documents;
}

/** Enough to change a run. An operator's command has this much too. */
export interface Backend extends RunStores, Telemetry {
  /** The engine goes on with a run that it has changed. Everyone else wakes the engine. */
  readonly isEngine?: true;
}
