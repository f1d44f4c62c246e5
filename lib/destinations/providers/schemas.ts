import { SECOND } from '../../contract/duration.ts';
import type { Path, Report } from '../../input/findings.ts';
import { oneOf } from '../../input/scalars.ts';
import type { ProviderSchema } from '../core/schema.ts';
import type { Destination } from './index.ts';
import { pullSchema } from './pull/schema.ts';
import { rabbitMqSchema } from './rabbitmq/schema.ts';
import { sqsSchema } from './sqs/schema.ts';
import { webhookSchema } from './webhook/schema.ts';

export type ProviderName = Destination['provider'];

export const SCHEMAS: { [D in Destination as D['provider']]: ProviderSchema<D> } = {
  webhook: webhookSchema,
  rabbitmq: rabbitMqSchema,
  pull: pullSchema,
  sqs: sqsSchema,
};

export const providerName = oneOf(Object.keys(SCHEMAS) as [ProviderName, ...ProviderName[]]);

const DEFAULT_TIMEOUT = 15 * SECOND;

/** Makes a destination of the keys that its provider's schema has parsed. `given` has its defaults, too. */
export function compileDestination(
  given: Pick<Destination, 'provider' | 'name' | 'whenDown'>,
  { timeout = DEFAULT_TIMEOUT, heartbeatTimeout, ...keys }: Record<string, unknown>,
  path: Path,
  report: Report,
): Destination {
  const destination = { ...given, timeoutMs: timeout, heartbeatTimeoutMs: heartbeatTimeout, ...keys } as Destination;
  if (Boolean(destination.clientCertFromEnv) !== Boolean(destination.clientKeyFromEnv)) {
    report.error(path, 'needs both clientCertFromEnv and clientKeyFromEnv, or neither');
  }
  return (SCHEMAS[given.provider] as ProviderSchema<Destination>).check(destination, path, report);
}
