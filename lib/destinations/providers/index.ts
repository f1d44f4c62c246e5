import type { Provider } from '../core/transport.ts';
import type { PullDestination } from './pull/destination.ts';
import { pull } from './pull/provider.ts';
import type { RabbitMqDestination } from './rabbitmq/destination.ts';
import { rabbitmq } from './rabbitmq/provider.ts';
import type { SqsDestination } from './sqs/destination.ts';
import { sqs } from './sqs/provider.ts';
import type { WebhookDestination } from './webhook/destination.ts';
import { webhook } from './webhook/provider.ts';

export type Destination = WebhookDestination | RabbitMqDestination | SqsDestination | PullDestination;

/** A provider is a folder, with a line here, in capabilities.ts, and in schemas.ts, which no delivery has to load. */
const PROVIDERS: { [D in Destination as D['provider']]: Provider<D> } = { webhook, rabbitmq, sqs, pull };

export function providerOf<D extends Destination>({ provider }: D): Provider<D> {
  return PROVIDERS[provider] as unknown as Provider<D>;
}

/** The names of the secrets that a destination reads. */
export function secretNames(destination: Destination): string[] {
  const { caFromEnv, clientCertFromEnv, clientKeyFromEnv } = destination;
  return [...providerOf(destination).secretNames(destination), caFromEnv, clientCertFromEnv, clientKeyFromEnv].filter(
    (name) => name !== undefined,
  );
}
