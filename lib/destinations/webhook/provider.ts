import type { Provider } from '../core/transport.ts';
import type { WebhookDestination } from './destination.ts';
import { createWebhookTransport } from './transport.ts';

export const webhook: Provider<WebhookDestination> = {
  secretNames: ({ headersFromEnv, signingSecretFromEnv, oauth2 }) => [
    ...Object.values(headersFromEnv),
    signingSecretFromEnv,
    oauth2?.clientIdFromEnv,
    oauth2?.clientSecretFromEnv,
  ],
  load: async () => createWebhookTransport,
};
