import * as z from 'zod';
import type { Path, Report } from '../../../input/findings.ts';
import { flag, secretName, section, text, textLike } from '../../../input/scalars.ts';
import { networkKeys, type ProviderSchema, policyKeys } from '../../core/schema.ts';
import type { RabbitMqDestination } from './destination.ts';

const amqpName = textLike(z.string().refine((name) => Buffer.byteLength(name) <= 255, 'must be at most 255 bytes'));

const keys = section({
  host: textLike(
    z
      .string()
      .regex(/^([\w.-]{1,253}|\[[\da-fA-F:.]+\])(:\d{1,5})?$/, 'must be name:port, without a scheme or credentials')
      .refine((host) => Number(/:(\d+)$/.exec(host)?.[1] ?? 1) <= 65535, 'has a port above 65535'),
  ),
  vhost: amqpName.default('/'),
  tls: flag.default(true),
  username: text.optional(),
  usernameFromEnv: secretName.optional(),
  passwordFromEnv: secretName.optional(),
  queue: amqpName.optional(),
  exchange: amqpName.optional(),
  routingKey: amqpName.optional(),
  declareQueue: flag.default(false).describe('Declare the queue and its dead-letter queue before publishing'),
  deadLetterQueue: amqpName.optional().describe('Default: <queue>.forwarder-dead-letter'),
  ...policyKeys,
  ...networkKeys,
});

function check(destination: RabbitMqDestination, path: Path, report: Report): RabbitMqDestination {
  const { queue, exchange, routingKey, username, usernameFromEnv, declareQueue, tls } = destination;
  if (Boolean(queue) === Boolean(exchange)) report.error(path, 'needs either queue, or exchange with routingKey');
  if (exchange && routingKey === undefined) report.error([...path, 'exchange'], 'needs a routingKey beside it');
  if (declareQueue && !queue) report.error([...path, 'declareQueue'], 'needs a queue to declare');
  if (username && usernameFromEnv) report.error(path, 'has both username and usernameFromEnv; keep one');
  if (!destination.clientCertFromEnv && !((username || usernameFromEnv) && destination.passwordFromEnv)) {
    report.error(path, 'needs username (or usernameFromEnv) and passwordFromEnv');
  }
  if (!tls) report.warn([...path, 'tls'], 'is false, so the password and the invocations travel unencrypted');
  return queue
    ? { ...destination, deadLetterQueue: destination.deadLetterQueue || `${queue}.forwarder-dead-letter` }
    : destination;
}

export const rabbitMqSchema: ProviderSchema<RabbitMqDestination> = {
  keys,
  urls: [],
  broker: { host: 'host', tls: 'tls' },
  check,
};
