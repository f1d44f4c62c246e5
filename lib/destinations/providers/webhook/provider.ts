import type { Provider } from '../../core/transport.ts';
import type { WebhookDestination } from './destination.ts';
import { isHeaderValue } from './request.ts';
import { isSigningSecret, SIGNING_SECRET_FAULT } from './signature.ts';
import { createWebhookTransport } from './transport.ts';

export const webhook: Provider<WebhookDestination> = {
  secretNames: ({ headersFromEnv, signingSecretFromEnv, oauth2 }) => [
    ...Object.values(headersFromEnv),
    signingSecretFromEnv,
    oauth2?.clientIdFromEnv,
    oauth2?.clientSecretFromEnv,
  ],
  secretFaults: ({ headersFromEnv, signingSecretFromEnv }, values) =>
    [...values].flatMap(([name, value]) => {
      if (name === signingSecretFromEnv && !isSigningSecret(value)) return { name, fault: SIGNING_SECRET_FAULT };
      const unfit = Object.values(headersFromEnv).includes(name) && !isHeaderValue(value.trim());
      return unfit ? { name, fault: 'must be printable ASCII on one line' } : [];
    }),
  load: async () => createWebhookTransport,
};
