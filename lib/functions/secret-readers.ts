import { type CachedSecret, createSecretReader } from '../platform/secrets.ts';
import { optionalNumber, variable } from '../platform/variables.ts';

export type SecretName = 'tokenKeys' | 'secrets' | 'destinationKeys';

export function secretFromEnvironment(name: SecretName): CachedSecret {
  return createSecretReader(variable(name), {}, optionalNumber('secretMaxAgeMs'));
}
