import type { ProblemCode } from './problems.ts';

// One class for each thing that a caller does about an error. Any other error is an outage or a bug.

/** `code` is stable. The message names the cause and the cure, and is safe to show. */
abstract class CodedError<Code extends string> extends Error {
  readonly code: Code;

  constructor(code: Code, message: string) {
    super(message);
    this.code = code;
  }
}

export type InputCode =
  | 'invalid_invocation'
  | 'invalid_message'
  | Extract<ProblemCode, `invalid_${string}` | 'too_deep' | 'too_large' | LaunchCode>;
type LaunchCode = 'unknown_workflow' | 'workflow_disabled' | 'no_manual_trigger';

/** A document that no retry will make valid. Its parser does not know how it came, so each edge reports it in its own way. */
export class InputError extends CodedError<InputCode> {
  override readonly name = 'InputError';
}

/** A request that is well formed and is not carried out. An HTTP client gets it as a problem document. */
export class Refusal extends CodedError<ProblemCode> {
  override readonly name = 'Refusal';
}

/** A message that cannot be handled. It goes to its queue's dead letters, with this reason. */
export class DeadLetter extends CodedError<
  'invalid_message' | 'run_not_found' | 'stage_not_dispatched' | 'undelivered'
> {
  override readonly name = 'DeadLetter';
}

/** A stage cannot be carried out. It fails with this reason, and can be retried once the cause is mended. */
export class StageFailure extends CodedError<
  'no_binding' | 'no_destination' | 'not_deployed' | 'missing_field' | 'too_large'
> {
  override readonly name = 'StageFailure';
}

/** A command or a construct was given wrong arguments. */
export class UsageError extends CodedError<'usage' | 'invalid_option'> {
  override readonly name = 'UsageError';
}

/** A command was used rightly, and what it needs is not there. */
export class CommandError extends CodedError<
  'no_stack' | 'no_api' | 'not_found' | 'unreadable' | 'refused' | 'in_use' | 'port_in_use' | 'newer_format'
> {
  override readonly name = 'CommandError';
}

/** A store cannot do its work for now. The same call may succeed later. */
export class Outage extends Error {
  override readonly name = 'Outage';
}

/** Whether trying again may help. The AWS SDK puts `$metadata` on its errors, and Node `ECONNRESET` and the like. */
export function isOutage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code } = error as NodeJS.ErrnoException;
  return isNamed(error, 'Outage', 'TimeoutError') || '$metadata' in error || /^E[A-Z]+$/.test(code ?? '');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || error.name : String(error);
}

/** AWS SDK errors are told apart by name: `instanceof` would pull their classes into every bundle. */
export function isNamed(error: unknown, ...names: string[]): boolean {
  return error instanceof Error && names.includes(error.name);
}
