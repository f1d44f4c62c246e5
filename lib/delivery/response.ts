import { InputError } from '../contract/errors.ts';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import { decodeText, quote } from '../contract/text.ts';
import { runFields, type Telemetry } from '../platform/telemetry.ts';
import { checkOutput } from '../runs/output.ts';
import type { NewOutcome } from '../runs/settle.ts';
import type { Job } from './job.ts';

/** Reads an endpoint's answer as the callback that it stands for. One that is none fails the stage, and says why. */
export async function outcomeOfResponse({ log }: Telemetry, { run, stage }: Job, body: Buffer): Promise<NewOutcome> {
  try {
    if (body.length > LIMITS.callbackBytes) {
      throw new InputError('too_large', `the body is over the limit of ${formatBytes(LIMITS.callbackBytes)}`);
    }
    // Its schemas would add to every cold start.
    const { parseResult } = await import('../contract/result.ts');
    const { operation, output } = parseResult(decodeText(body, 'the body'));
    if (operation !== stage.operation) {
      throw new InputError('invalid_result', `stage.operation must be ${quote(stage.operation)}`);
    }
    const { warnings, outcomeFor } = await checkOutput(output);
    for (const warning of warnings) log.warn('result has a flaw', { ...runFields(run, operation), warning });
    return outcomeFor(run);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { state: 'failed', reason: `the endpoint answered 200 without a valid result: ${error.message}` };
  }
}
