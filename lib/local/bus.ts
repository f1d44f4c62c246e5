import { randomUUID } from 'node:crypto';
import type { AwsCall } from './aws-call.ts';

/** The emulators have no EventBridge. Here every bus exists and has no rule, so it takes an event and drops it. */
export function answerAsBus({ operation, input }: AwsCall): object {
  if (operation === 'DescribeEventBus') return { Name: input.Name };
  return { FailedEntryCount: 0, Entries: input.Entries.map(() => ({ EventId: randomUUID() })) };
}
