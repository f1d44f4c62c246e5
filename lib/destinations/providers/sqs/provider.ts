import type { Provider } from '../../core/transport.ts';
import { queueOf, type SqsDestination } from './destination.ts';

export const sqs: Provider<SqsDestination> = {
  secretNames: () => [],
  permission: (destination) =>
    destination.roleArn
      ? { action: 'sts:AssumeRole', resource: destination.roleArn }
      : { action: 'sqs:SendMessage', resource: queueOf(destination).arn },
  load: async () => (await import('./transport.ts')).createSqsTransport,
};
