import type { Previous, WorkflowRun } from '../types.ts';

/** What `testStage` gives a handler besides its hand-off. A file is given as bytes or as a path. */
export interface StageTest {
  /** @default 'test' */
  readonly operation?: string;
  /** @default 1 */
  readonly attempt?: number;
  readonly signal?: AbortSignal;
  /** The clip. `context.recordingUrl()` gives a `file:` URL of it. */
  readonly recording?: Uint8Array | string;
  /** Those of earlier stages, by `operation/name`. */
  readonly artifacts?: Readonly<Record<string, Uint8Array | string>>;
  readonly secrets?: Readonly<Record<string, string>>;
  readonly params?: WorkflowRun['params'];
  readonly previous?: Previous;
}
