import type * as z from 'zod';
import { DAY, MINUTE, SECOND } from '../../contract/duration.ts';
import type { Path, Report } from '../../input/findings.ts';
import { duration, flag, integer, oneOf, positiveNumber, secretName } from '../../input/scalars.ts';
import type { DestinationBase } from './destination.ts';
import type { Home } from './trust.ts';

/** One kind of destination, as people write it. */
export interface ProviderSchema<D extends DestinationBase> {
  readonly keys: z.ZodObject;
  /** Where its keys hold a URL. */
  readonly urls: readonly (readonly string[])[];
  /** For a provider that dials `name:port`: the keys that hold it, and that say whether the way there is encrypted. */
  readonly broker?: { readonly host: string; readonly tls: string };
  /** Reports keys that do not fit together, and fills in the defaults that depend on other keys. */
  check(destination: D, path: Path, report: Report): D;
  /** Reports what only the operator's file may say. */
  checkTenants?(destination: D, home: Home, report: Report): void;
}

export const MAX_TIMEOUT = 2 * MINUTE;

/** The keys of a `Policy`. */
export const policyKeys = {
  timeout: duration(10, MAX_TIMEOUT).optional().describe('One deadline for DNS, connect, TLS and the answer (15s)'),
  maxConcurrency: integer(1, 10_000).optional().describe('Deliveries under way at once'),
  rateLimit: positiveNumber(0.001, 500).optional().describe('Deliveries a second; a fraction is allowed'),
  heartbeatTimeout: duration(SECOND, DAY)
    .optional()
    .describe('How long a worker may be silent before the invocation is delivered again'),
  whenDown: oneOf(['hold', 'fail'])
    .optional()
    .describe('hold: its stages wait until it is back. fail: each spends its own retries'),
};

/** The keys of every destination that the forwarder dials. */
export const networkKeys = {
  caFromEnv: secretName.optional().describe('The secret that holds a private CA, as PEM'),
  clientCertFromEnv: secretName.optional().describe('The secret that holds a client certificate, as PEM'),
  clientKeyFromEnv: secretName.optional().describe("The secret that holds the client certificate's key, as PEM"),
  allowPrivateNetwork: flag.default(false).describe('Allow loopback, private and link-local addresses'),
};
