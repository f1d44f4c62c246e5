import { Outage } from '../contract/errors.ts';
import type { Tenant } from '../contract/identities.ts';
import type { SecretReader } from '../platform/secrets.ts';
import type { Delivery, Receipt, Settings, Transport } from './core/transport.ts';
import type { Home } from './core/trust.ts';
import { causeOf, DeliveryError } from './net/causes.ts';
import { withDeadline } from './net/deadline.ts';
import { excerpt } from './net/excerpt.ts';
import type { Network } from './net/network.ts';
import { type Destination, providerOf, secretNames } from './providers/index.ts';

export interface SenderTools {
  /** The secrets that the file's destinations name. */
  readonly secret: SecretReader;
  /** The keys under which stored destinations are encrypted. */
  readonly destinationKey: SecretReader;
  readonly network: Network;
  readonly home: Home;
}

/** What every type of destination shares: its secrets, one deadline, and a cause for each failure. */
export interface Sender {
  /**
   * Settles within the destination's timeout. It rejects only when the secret store fails or `startBy` has passed,
   * which is no fault of the destination and so no attempt.
   */
  deliver(delivery: Delivery): Promise<Receipt>;
  close(): Promise<void>;
}

export function createSender(
  destination: Destination,
  { secret, network, home }: Omit<SenderTools, 'destinationKey'>,
  owner?: Tenant,
): Sender {
  const names = secretNames(destination);
  let current: { readonly values: readonly string[]; readonly transport: Transport } | undefined;

  return {
    async deliver(delivery) {
      const [createTransport, values] = await Promise.all([
        providerOf(destination).load(),
        Promise.all(names.map(async (name) => (await secret(name)) ?? '')),
      ]);
      if (Date.now() > (delivery.startBy ?? Number.POSITIVE_INFINITY))
        throw new Outage('the delivery was ready too late to be sent');
      const missing = names.find((_, index) => !values[index]);
      if (missing) {
        const error = `the secret ${missing} is not set; set it with \`stagewire secrets set ${missing}\``;
        return { outcome: 'unavailable', error };
      }
      try {
        if (!current || current.values.some((value, index) => value !== values[index])) {
          void current?.transport.close();
          const secrets = new Map(names.map((name, index) => [name, values[index] ?? '']));
          const settings = { network, home, owner, ...secretSettings(destination, secrets) };
          current = { values, transport: createTransport(destination, settings) };
        }
        const { transport } = current;
        return await withDeadline(destination.timeoutMs, (deadline) => transport.send(delivery, deadline));
      } catch (error) {
        const { final, retryAfterMs } = error instanceof DeliveryError ? error : ({} as Partial<DeliveryError>);
        const cause = causeOf(error, (text) => excerpt(text, values));
        return final ? { outcome: 'refused', error: cause } : { outcome: 'unavailable', error: cause, retryAfterMs };
      }
    },
    close: async () => current?.transport.close(),
  };
}

function secretSettings(
  destination: Destination,
  secrets: ReadonlyMap<string, string>,
): Pick<Settings, 'tls' | 'secret' | 'quote'> {
  const { caFromEnv, clientCertFromEnv, clientKeyFromEnv } = destination;
  const [ca, cert, key] = [caFromEnv, clientCertFromEnv, clientKeyFromEnv].map((name) => name && secrets.get(name));
  // Certificates are public, and their words would hide those of a TLS error.
  const hidden = [...secrets.values()].filter((value) => value !== ca && value !== cert);
  return {
    tls: { ca, cert, key },
    secret: (name) => secrets.get(name) ?? '',
    quote: (text, more = []) => excerpt(text, [...hidden, ...more]),
  };
}
