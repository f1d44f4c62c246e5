import { MINUTE, SECOND } from '../contract/duration.ts';
import type { AwsOptions } from './clients.ts';
import { createSecretsClient, fetchSecret, type SecretValues } from './secrets-manager.ts';

/** One value of a Secrets Manager secret. */
export type SecretReader = (name: string) => Promise<string | undefined>;

export interface CachedSecret extends SecretReader {
  /** Every value, as it is now. */
  all(): Promise<SecretValues>;
}

/** A change takes effect within five minutes. */
export const SECRET_MAX_AGE = 4 * MINUTE;
/** A name that is missing may just have been set. This bounds how often a stranger's token makes us look. */
const MISSING_MAX_AGE = SECOND;

export function createSecretReader(secretId: string, aws: AwsOptions, maxAgeMs = SECRET_MAX_AGE): CachedSecret {
  const client = createSecretsClient(aws);
  let cached: { at: number; values: Promise<SecretValues> } | undefined;

  async function noOlderThan(ageMs: number): Promise<SecretValues> {
    if (!cached || Date.now() - cached.at >= ageMs) {
      cached = { at: Date.now(), values: fetchSecret(client, secretId).then(({ values }) => values) };
    }
    const mine = cached;
    try {
      return await mine.values;
    } catch (error) {
      if (cached === mine) cached = undefined;
      throw error;
    }
  }

  const read: SecretReader = async (name) =>
    (await noOlderThan(maxAgeMs)).get(name) ?? (await noOlderThan(MISSING_MAX_AGE)).get(name);
  return Object.assign(read, { all: () => noOlderThan(MISSING_MAX_AGE) });
}
