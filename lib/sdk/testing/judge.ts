import { assertNesting, parseJson } from '../../contract/json.ts';
import { formatBytes, LIMITS } from '../../contract/limits.ts';
import type { Output } from '../../contract/result.ts';
import { checkOutput } from '../../runs/output.ts';
import type { RunHead } from '../../workflow/run.ts';
import { parseNative } from '../native-json.ts';
import type { Tested } from './tested.ts';

/** Puts an output, as JSON text, through the checks that a stack does. Throws what the stage would fail with. */
export async function judge(text: string, run: RunHead): Promise<Tested> {
  assertNesting(text, 'the output', LIMITS.nesting);
  if (Buffer.byteLength(text) > LIMITS.outputBytes) {
    throw new Error(
      `the output is over the limit of ${formatBytes(LIMITS.outputBytes)}; return a reference to large data`,
    );
  }
  const { warnings, outcomeFor } = await checkOutput(parseJson(text) as Output);
  return { result: parseNative(outcomeFor(run).text) as Tested['result'], warnings: [...warnings] };
}
