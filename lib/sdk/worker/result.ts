import { formatBytes, LIMITS } from '../../contract/limits.ts';
import { RESULT_SCHEMA } from '../../contract/schema-names.ts';
import { stringifyNative } from '../native-json.ts';
import { channelOf, PermanentError } from '../output.ts';
import type { Output } from '../types.ts';

/** A callback's body. */
export function resultText(operation: string, output: Output | undefined): string {
  const text = stringifyNative({ schema: RESULT_SCHEMA, stage: { operation }, ...channelOf(output) });
  const bytes = Buffer.byteLength(text);
  if (bytes <= LIMITS.callbackBytes) return text;
  throw new PermanentError(
    `the output is ${formatBytes(bytes)}, over the limit of ${formatBytes(LIMITS.callbackBytes)}; send a reference to large data`,
  );
}
