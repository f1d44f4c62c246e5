import type { JsonObject } from '../contract/json.ts';
import type { RunHead } from './run.ts';

/** The roots that a condition's path may start at. */
export const CONDITION_ROOTS = [
  'inputs',
  'results',
  'device',
  'user.organisationId',
  'user.projectId',
  'key',
  'operation',
  'runId',
  'traceId',
] as const;

/** A binding's fields may also use the invocation's names. */
export const FIELD_ROOTS = [
  ...CONDITION_ROOTS,
  'tenant.organisationId',
  'tenant.projectId',
  'media.key',
  'recordingTimestamp',
  'origin',
  'previous',
  'params',
] as const;

export interface RunData {
  readonly inputs: JsonObject;
  readonly results: JsonObject;
}

/** All that a path can reach. `operation` is that of the message being handled: "event", or a stage. */
export function factsOf(run: RunHead, operation: string, { inputs, results }: RunData): JsonObject {
  const { runId, traceId, key, recordingTimestamp, origin } = run;
  const tenant = { ...run.tenant };
  const device = run.device as JsonObject;
  return {
    operation,
    runId,
    traceId,
    key,
    recordingTimestamp,
    origin,
    media: { key },
    user: tenant,
    tenant,
    device,
    inputs,
    results,
  };
}
