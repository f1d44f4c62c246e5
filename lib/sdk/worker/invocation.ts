import { InputError } from '../../contract/errors.ts';
import { invocationSchema } from '../../contract/invocation.ts';
import { HEADERS } from '../../contract/schema-names.ts';
import { decodeText } from '../../contract/text.ts';
import { validate } from '../../contract/validation.ts';
import { parseNative } from '../native-json.ts';
import type { Invocation } from '../types.ts';
import type { Delivery } from './interfaces.ts';

/** Throws an InputError that names what is wrong. */
export function readInvocation(body: Uint8Array): Invocation {
  const text = decodeText(body, 'the invocation');
  let value: unknown;
  try {
    value = parseNative(text);
  } catch {
    throw new InputError('invalid_json', 'the invocation is not JSON');
  }
  return checkInvocation(value);
}

export function checkInvocation(value: unknown): Invocation {
  return validate(invocationSchema, value, 'invalid_invocation');
}

const ORIGINS = ['automatic', 'manual', 'replay'] as const;

/** From the members of a claim. What is missing or malformed is left out. */
export function deliveryOf({
  dispatchId,
  recordedAt,
  origin,
  heartbeatTimeout,
}: Partial<Record<keyof typeof HEADERS, unknown>>): Delivery {
  return {
    dispatchId: typeof dispatchId === 'string' && /^[!-~]{1,256}$/.test(dispatchId) ? dispatchId : undefined,
    recordedAt: secondsIn(recordedAt),
    heartbeatTimeout: secondsIn(heartbeatTimeout),
    origin: ORIGINS.find((known) => known === origin),
  };
}

function secondsIn(value: unknown): number | undefined {
  return /^\d+(\.\d+)?$/.test(String(value)) ? Number(value) : undefined;
}

export function deliveryIn(header: (name: string) => unknown): Delivery {
  return deliveryOf(Object.fromEntries(Object.entries(HEADERS).map(([key, name]) => [key, header(name)])));
}

/** What makes two deliveries the same. An execution is dispatched anew by a manual retry, or after its worker's silence. */
export function duplicateKey({ executionId }: Invocation, { dispatchId }: Delivery): string {
  return dispatchId ? `${executionId}:${dispatchId}` : executionId;
}

export function idsOf({ runId, stage, executionId, traceId }: Invocation): Record<string, unknown> {
  return { runId, operation: stage.operation, executionId, traceId };
}
