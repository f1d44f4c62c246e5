import type { Output, WorkflowRun } from './types.ts';

export interface StageContext {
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
