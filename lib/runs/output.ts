import { InputError } from '../contract/errors.ts';
import { hash } from '../contract/identities.ts';
import { canonicalJson, type Json, member } from '../contract/json.ts';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import type { Run, RunHead } from '../workflow/run.ts';
import type { NewOutcome } from './settle.ts';

export interface CheckedOutput {
  readonly warnings: readonly string[];
  /** Throws an InputError if a block does not belong to the run's recording. */
  outcomeFor(run: RunHead & Partial<Pick<Run, 'stages'>>): NewOutcome & { state: 'resolved' };
}

/** Checks what a stage returned. A payload's result is the mirror of its blocks. */
export async function checkOutput(output: { result: Json } | { payload: Json }): Promise<CheckedOutput> {
  const digest = hash(canonicalJson(output)).slice(0, 32);
  if ('result' in output) {
    const misplaced = member(output.result, 'blocks') !== undefined;
    return {
      warnings: misplaced ? ['result.blocks is routing data and is not ingested; send blocks as payload.blocks'] : [],
      outcomeFor: () => ({ state: 'resolved', digest, text: JSON.stringify(output.result) }),
    };
  }
  // Building the blocks' schemas takes milliseconds of a cold start, which a plain result need not pay.
  const { readEnvelope } = await import('../blocks/envelope.ts');
  const { warnings, mirrorFor } = readEnvelope(output.payload);
  return {
    warnings,
    outcomeFor(run) {
      // The repeat of an accepted output is answered as one, even if an earlier release was less strict about its times.
      const isRepeat = run.stages?.some((stage) => stage.state === 'resolved' && stage.digest === digest);
      const mirror = mirrorFor(isRepeat ? { ...run, recordingTimestamp: undefined } : run);
      const blocks = Object.keys(mirror).length > 0 || undefined;
      const text = JSON.stringify(mirror);
      if (Buffer.byteLength(JSON.stringify(text)) > LIMITS.storedBlocksBytes) {
        const limit = formatBytes(LIMITS.storedBlocksBytes);
        throw new InputError(
          'invalid_block',
          `once normalized, payload.blocks is over the limit of ${limit}; send fewer boxes`,
        );
      }
      return { state: 'resolved', digest, text, blocks };
    },
  };
}
