import type { AwsCall } from './aws-call.ts';
import type { Interference } from './endpoint.ts';

/** Up to 128 letters, digits and punctuation marks of ASCII. */
const VALID_ID = /^[!-~]{1,128}$/;
const ID_NAMES = ['MessageGroupId', 'MessageDeduplicationId'];

/**
 * Refuses the group and deduplication ids that SQS refuses and the emulator takes. SQS would fail only that entry of
 * a batch; here the whole batch fails, so that a producer which ignores failed entries learns of it too.
 */
export function checkMessageIds(call: AwsCall): Interference | undefined {
  if (!call.operation.startsWith('SendMessage')) return undefined;
  const messages: AwsCall['input'][] = call.input.Entries ?? [call.input];
  const name = ID_NAMES.find((id) => messages.some((entry) => entry[id] !== undefined && !VALID_ID.test(entry[id])));
  if (!name) return undefined;
  const message = `${name} can hold 1 to 128 letters, digits and punctuation marks of ASCII, and no space`;
  return { refuse: { name: 'InvalidParameterValue', message } };
}
