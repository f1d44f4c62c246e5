import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { isNamed } from '../contract/errors.ts';
import { type AwsOptions, clientOptions } from './clients.ts';

export type SecretValues = ReadonlyMap<string, string>;

export function createSecretsClient(aws: AwsOptions): SecretsManagerClient {
  return new SecretsManagerClient(clientOptions(aws));
}

/** A secret is one JSON object of names and values. The stack creates it without a value, which reads as `{}`. */
export async function fetchSecret(
  client: SecretsManagerClient,
  SecretId: string,
): Promise<{ values: SecretValues; version?: string }> {
  const found = await client.send(new GetSecretValueCommand({ SecretId })).catch((error: unknown) => {
    if (!isNamed(error, 'ResourceNotFoundException')) throw error;
    return undefined;
  });
  try {
    const entries = Object.entries(JSON.parse(found?.SecretString || '{}'));
    return { values: new Map(entries.map(([name, value]) => [name, String(value)])), version: found?.VersionId };
  } catch {
    // The parser's own message would quote the secret.
    throw new Error(`the secret ${SecretId} is not a JSON object of names and values`);
  }
}

/** In a secret that holds keys, they are named `k1`, `k2` and so on. */
export function newestKeyId(keys: SecretValues): string {
  return `k${Math.max(0, ...[...keys.keys()].map((id) => Number(id.slice(1)) || 0))}`;
}

export function nextKeyId(keys: SecretValues): string {
  return `k${Number(newestKeyId(keys).slice(1)) + 1}`;
}
