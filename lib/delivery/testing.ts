import { SECOND } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import { MESSAGE_FORMAT } from '../contract/messages.ts';

// A test invocation leaves from the pump, whose address a customer may have allow-listed. The API asks for it with a
// message on the pumps' queue, and waits for the report.

export interface TestRequest {
  readonly testId: string;
  readonly destinationId: string;
  readonly operation: string;
  readonly tenant: Tenant;
  /** The names in the invocation's `data`. */
  readonly fields: readonly string[];
  /** A run of `tenant`. Its invocation goes `again`, or lends its `data` to the sample. */
  readonly run?: { readonly runId: string; readonly again: boolean; readonly signs?: boolean };
  readonly video?: TestReport['video'];
  /** When the API stops waiting. */
  readonly until: number;
}

export interface TestReport {
  readonly outcome: 'delivered' | 'failed';
  readonly status?: number;
  readonly error?: string;
  /** What its signed URL led to, if it had one. */
  readonly video?: 'sample' | 'recording';
  readonly durationMs: number;
}

/** API Gateway gives up after 29 seconds. */
export const TEST_WAIT = 25 * SECOND;

const START = '{"stagewire":{"test":';

export function testRequestText(test: TestRequest): string {
  return JSON.stringify({ stagewire: { test, format: MESSAGE_FORMAT } });
}

export function testRequestIn(body: string): TestRequest | undefined {
  return body.startsWith(START) ? JSON.parse(body).stagewire.test : undefined;
}
