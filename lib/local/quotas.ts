import { CommandError } from '../contract/errors.ts';
import type { Deployment, FunctionSpec } from './deployment.ts';

/** Lambda leaves this many invocations to the functions that reserve none. */
const MIN_UNRESERVED = 100;

/** Lambda's refusal to start one more invocation. */
export class Throttled extends Error {}

function unreserved(specs: readonly FunctionSpec[], accountConcurrency: number): number {
  return specs.reduce((left, { reservedConcurrency = 0 }) => left - reservedConcurrency, accountConcurrency);
}

/** Whether `spec` may start an invocation beside those that are `running`. */
export function hasRoom(
  spec: FunctionSpec,
  running: readonly FunctionSpec[],
  specs: readonly FunctionSpec[],
  accountConcurrency: number,
): boolean {
  if (spec.reservedConcurrency !== undefined) {
    return running.filter((other) => other === spec).length < spec.reservedConcurrency;
  }
  const sharing = running.filter(({ reservedConcurrency }) => reservedConcurrency === undefined);
  return sharing.length < unreserved(specs, accountConcurrency);
}

/** Throws where Lambda would fail the deploy. */
export function checkQuotas({ functions, mappings }: Deployment, accountConcurrency: number): void {
  const left = unreserved(functions, accountConcurrency);
  if (left < accountConcurrency && left < MIN_UNRESERVED) {
    throw new CommandError(
      'refused',
      `the functions reserve ${accountConcurrency - left} of the account's ${accountConcurrency} invocations, and Lambda keeps ${MIN_UNRESERVED} unreserved`,
    );
  }
  for (const { functionId, visibilityMs, queueArn } of mappings) {
    const slow = functions.find(({ id, timeoutMs }) => id === functionId && timeoutMs > visibilityMs);
    if (slow)
      throw new CommandError('refused', `${queueArn} hides a message for less than the timeout of ${slow.name}`);
  }
}
