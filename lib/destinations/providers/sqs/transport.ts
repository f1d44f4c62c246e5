import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { MINUTE } from '../../../contract/duration.ts';
import { messageOf } from '../../../contract/errors.ts';
import { formatBytes } from '../../../contract/limits.ts';
import type { CreateTransport, Receipt, Settings } from '../../core/transport.ts';
import type { Deadline } from '../../net/deadline.ts';
import { queueOf, type SqsDestination, trespassOf } from './destination.ts';
import { MAX_MESSAGE_BYTES, messageFor } from './message.ts';
import { assumeRole, OpenRole, SESSION } from './role.ts';
import { createWire } from './wire.ts';

const RENEW_AFTER = SESSION - 5 * MINUTE;
const NARROW = "narrow the binding's fields, or send large data as an artifact";

/** By the name of AWS's error. Its own words for these can name the deployment's roles. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [/QueueDoesNotExist|NonExistentQueue/, 'the queue does not exist, or the role may not see it; check queueUrl'],
  [/^kms/i, "the queue's KMS key cannot be used; the role needs kms:GenerateDataKey and kms:Decrypt on it"],
  [/^AccessDenied/, 'sending was denied; the role needs sqs:SendMessage on the queue'],
  [/Throttl/, 'AWS is throttling the requests'],
];

/** Delivered means that SQS has stored the message. */
export const createSqsTransport: CreateTransport<SqsDestination> = (destination, settings) => {
  const { queueUrl, roleArn } = destination;
  const { region, arn: queueArn } = queueOf(destination);
  const wire = createWire(settings);
  // Checked when it was set, too, but a table can be restored into another account.
  const trespass = settings.owner && trespassOf(destination, settings.home);
  let session: { readonly client: Promise<SQSClient>; readonly renewAt: number } | undefined;

  async function connect(deadline: Deadline): Promise<SQSClient> {
    const credentials = roleArn ? await assumeRole({ roleArn, queueArn }, settings, wire, deadline) : undefined;
    return new SQSClient({ ...wire.clientOptions, region, credentials, useQueueUrlAsEndpoint: false });
  }

  /** A batch's deliveries share one session. */
  function clientFor(deadline: Deadline): Promise<SQSClient> {
    if (!session || session.renewAt <= Date.now()) {
      session = { client: connect(deadline), renewAt: Date.now() + RENEW_AFTER };
      session.client.catch(() => (session = undefined));
    }
    return deadline.wait('assuming the role', session.client);
  }

  return {
    async send(delivery, deadline) {
      if (trespass) return { outcome: 'refused', error: `${trespass.key} ${trespass.fault}`, ofEndpoint: true };
      const { input, bytes } = messageFor(queueUrl, delivery);
      if (bytes > MAX_MESSAGE_BYTES) {
        const error = `the message is ${formatBytes(bytes)}, over SQS's limit of ${formatBytes(MAX_MESSAGE_BYTES)}`;
        return { outcome: 'refused', error: `${error}; ${NARROW}` };
      }
      try {
        const client = await clientFor(deadline);
        await client.send(new SendMessageCommand(input), wire.within(deadline));
        return { outcome: 'delivered' };
      } catch (error) {
        // The role's owner may have revoked its sessions.
        if (/^(AccessDenied|ExpiredToken|InvalidClientTokenId)/.test((error as Error).name)) session = undefined;
        return receiptFor(error as Error, settings);
      }
    },
    close: async () => wire.close(),
  };
};

/** Rethrows what is no answer of AWS's. */
function receiptFor(error: Error & { $metadata?: { httpStatusCode?: number } }, { quote }: Settings): Receipt {
  if (error instanceof OpenRole) return { outcome: 'refused', error: error.message, ofEndpoint: true };
  if (!error.$metadata?.httpStatusCode) throw error;
  if (/must be shorter than/.test(error.message)) {
    return {
      outcome: 'refused',
      error: `the message is over the queue's MaximumMessageSize; raise that, or ${NARROW}`,
    };
  }
  const cause = CAUSES.find(([pattern]) => pattern.test(error.name))?.[1];
  return { outcome: 'unavailable', error: cause ?? `AWS answered ${quote(`${error.name}: ${messageOf(error)}`)}` };
}
