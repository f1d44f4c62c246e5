import type { Output, WorkflowRun } from './types.ts';

/** Every local file that these give is removed when the attempt ends. */
export interface StageTools {
  /** The path of a local copy of the recording. */
  recording(): Promise<string>;
  /** A signed URL of the recording, for a program that streams it. */
  recordingUrl(): Promise<string>;
  /** The value of one of the service's `secrets`. */
  secret(name: string): Promise<string>;
  /** Stores bytes, or the file at a path, as an artifact of the recording. */
  putArtifact(name: string, bytesOrPath: Uint8Array | string): Promise<void>;
  /** The path of a local copy of an artifact that an earlier stage of this run stored, such as `thumbnail/frame.jpg`. */
  artifact(reference: string): Promise<string>;
  /** Makes an empty folder for the handler's own files. */
  tempFolder(): string;
}

export interface StageContext extends StageTools {
  /** The same on every attempt: use it to make side effects idempotent. */
  readonly executionId: string;
  /** From 1. */
  readonly attempt: number;
  /** Aborts when the service's `handlerTimeout` is over. */
  readonly signal: AbortSignal;
  /** Writes a structured line that carries the run's ids. */
  log(message: string, fields?: Record<string, string | number | boolean | undefined>): void;
}

// biome-ignore lint/suspicious/noConfusingVoidType: a function without a return statement is a valid stage
export type StageFunction = (run: WorkflowRun, context: StageContext) => Output | void | Promise<Output | void>;

/** Where a handler keeps the function that it was defined with, for the test kit of either package. */
export const STAGE_WORK: unique symbol = Symbol.for('stagewire.stage.work');
