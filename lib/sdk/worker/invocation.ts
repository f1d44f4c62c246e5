import { InputError } from '../../contract/errors.ts';
import { invocationSchema } from '../../contract/invocation.ts';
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

/** A server of version 0.1.0 sends no dispatch id. */
export function deliveryOf(dispatchId: unknown): Delivery {
  return typeof dispatchId === 'string' && /^[!-~]{1,256}$/.test(dispatchId) ? { dispatchId } : {};
}

/** What makes two deliveries the same. An execution is dispatched anew by a manual retry, or when its run reopens. */
export function duplicateKey({ executionId }: Invocation, { dispatchId }: Delivery): string {
  return dispatchId ? `${executionId}:${dispatchId}` : executionId;
}

export function idsOf({ runId, stage, executionId, traceId }: Invocation): Record<string, unknown> {
  return { runId, operation: stage.operation, executionId, traceId };
}
