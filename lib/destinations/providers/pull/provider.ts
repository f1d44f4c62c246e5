import type { Provider } from '../../core/transport.ts';
import type { PullDestination } from './destination.ts';

export const pull: Provider<PullDestination> = {
  secretNames: () => [],
  // Only a test is ever sent this way.
  load: async () => () => ({
    send: async () => ({
      outcome: 'refused',
      error: "a pull destination has no address to send to; its health's lastClaimAt says when a worker last asked",
    }),
    close: async () => undefined,
  }),
};
