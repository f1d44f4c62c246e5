import type { Capabilities, DestinationBase } from '../../core/destination.ts';

export interface RabbitMqDestination extends DestinationBase {
  readonly provider: 'rabbitmq';
  /** `name`, `name:port` or `[address]:port` */
  readonly host: string;
  readonly vhost: string;
  readonly tls: boolean;
  readonly username?: string;
  readonly usernameFromEnv?: string;
  readonly passwordFromEnv?: string;
  readonly queue?: string;
  readonly exchange?: string;
  readonly routingKey?: string;
  readonly declareQueue: boolean;
  readonly deadLetterQueue?: string;
}

export const capabilities: Capabilities = { buffered: true };
