import { parseTree } from '../../../config/read.ts';
import { InputError } from '../../../contract/errors.ts';
import { LIMITS } from '../../../contract/limits.ts';
import { policyKeys } from '../../../destinations/core/schema.ts';
import { Numeral, toValue } from '../../../input/tree.ts';
import { readInput } from '../../input.ts';

/** A destination's file as the API's JSON. It is read as the configuration is, so `007` stays a name, and not 7. */
export async function readDocument(file: string): Promise<string> {
  const name = file === '-' ? 'standard input' : file;
  const tree = parseTree(await readInput(file, LIMITS.destinationBytes), name, 'provider');
  if (tree.entries.size === 0) throw new InputError('invalid_destination', `${name} is empty`);
  const document = toValue(tree, true);
  return JSON.stringify(document, function (this: unknown, key: string, value: unknown) {
    const isQuantity = this === document && Object.hasOwn(policyKeys, key);
    // JSON has no infinity, and its null would remove the key.
    if (value instanceof Numeral) return isQuantity && Number.isFinite(value.value) ? value.value : value.source;
    return typeof value === 'number' && !isQuantity ? String(value) : value;
  });
}
