import { SECOND } from '../contract/duration.ts';
import { isShortTimeout } from '../contract/heartbeats.ts';
import { dispatchIdOf } from '../contract/identities.ts';
import { HEADERS } from '../contract/schema-names.ts';
import type { Dispatch, EndedStage, OpenStage, Run } from '../workflow/run.ts';
import { silencesOf } from '../workflow/run.ts';

/** What a worker is told beside its invocation: in a delivery's headers, or in a claim. */
export interface Terms {
  readonly dispatchId: string;
  /** The recording's start, in Unix seconds. */
  readonly recordedAt: number;
  readonly origin: string;
}

export function termsOf(run: Run, { operation, dispatch }: OpenStage | EndedStage): Terms {
  const dispatchId = dispatchIdOf(run, operation, dispatch.round, silencesOf(dispatch));
  return { dispatchId, recordedAt: run.recordingTimestamp, origin: run.origin };
}

export function headersOf({ dispatchId, recordedAt, origin }: Terms): Record<string, string> {
  return { [HEADERS.dispatchId]: dispatchId, [HEADERS.recordedAt]: String(recordedAt), [HEADERS.origin]: origin };
}

/** Tells a worker of its lease. Told nothing, it sends its first heartbeat at once. */
export function leaseHeaders({ timeoutMs }: Dispatch, heartbeatTimeoutMs = 0): Record<string, string> {
  if (heartbeatTimeoutMs === 0 && isShortTimeout(timeoutMs)) return {};
  return { [HEADERS.heartbeatTimeout]: String(heartbeatTimeoutMs / SECOND) };
}
