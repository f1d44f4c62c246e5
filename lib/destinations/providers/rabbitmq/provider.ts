import type { Provider } from '../../core/transport.ts';
import type { RabbitMqDestination } from './destination.ts';

export const rabbitmq: Provider<RabbitMqDestination> = {
  secretNames: ({ usernameFromEnv, passwordFromEnv }) => [usernameFromEnv, passwordFromEnv],
  load: async () => (await import('./transport.ts')).createRabbitMqTransport,
};
