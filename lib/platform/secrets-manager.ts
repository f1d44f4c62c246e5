import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { isNamed } from '../contract/errors.ts';
import { type AwsOptions, clientOptions } from './clients.ts';
import type { SecretValues } from './secrets.ts';

export function createSecretsClient(aws: AwsOptions): SecretsManagerClient {
  return new SecretsManagerClient(clientOptions(aws));
}

/** A secret is one JSON object of names and values. The stack creates it without a value, which reads as `{}`. */
export async function fetchSecret(client: SecretsManagerClient, SecretId: string): Promise<SecretValues> {
  let text: string | undefined;
  try {
    text = (await client.send(new GetSecretValueCommand({ SecretId }))).SecretString;
  } catch (error) {
    if (!isNamed(error, 'ResourceNotFoundException')) throw error;
  }
  try {
    return new Map(Object.entries(JSON.parse(text || '{}')).map(([name, value]) => [name, String(value)]));
  } catch {
    // The parser's own message would quote the secret.
    throw new Error(`the secret ${SecretId} is not a JSON object of names and values`);
  }
}
