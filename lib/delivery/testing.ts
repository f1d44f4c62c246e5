import { SECOND } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import { MESSAGE_FORMAT } from '../contract/messages.ts';

// A test invocation leaves from the forwarder, whose address a customer may have allow-listed. The API asks for it
// with a message on the operation's queue, and waits for the forwarder's report.

export interface TestRequest {
  readonly testId: string;
  readonly destinationId: string;
  readonly operation: string;
  readonly tenant: Tenant;
  /** The names in the invocation's `data`. */
  readonly fields: readonly string[];
  /** When the API stops waiting. */
  readonly until: number;
}

export interface TestReport {
  readonly outcome: 'delivered' | 'failed';
  readonly status?: number;
  readonly error?: string;
  readonly durationMs: number;
}

/** API Gateway gives up after 29 seconds. */
export const TEST_WAIT = 25 * SECOND;

/** A dispatch starts with its operation. */
const START = '{"stagewire":{"test":';

export function testRequestText(test: TestRequest): string {
  return JSON.stringify({ stagewire: { test, format: MESSAGE_FORMAT } });
}

export function testRequestIn(body: string): TestRequest | undefined {
  return body.startsWith(START) ? JSON.parse(body).stagewire.test : undefined;
}
