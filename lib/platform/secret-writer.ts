import { setTimeout as sleep } from 'node:timers/promises';
import { CreateSecretCommand, GetSecretValueCommand, PutSecretValueCommand } from '@aws-sdk/client-secrets-manager';
import { CommandError, InputError, isNamed } from '../contract/errors.ts';
import { hash } from '../contract/identities.ts';
import { formatBytes } from '../contract/limits.ts';
import type { AwsOptions } from './clients.ts';
import type { SecretValues } from './secrets.ts';
import { createSecretsClient } from './secrets-manager.ts';

export const MAX_SECRET_BYTES = 65_536;

/** A secret as an operator's command sees it: uncached, and writable. */
export interface SecretStore {
  read(): Promise<SecretValues>;
  /** Of two writes with the same `version`, only the first takes effect. */
  write(values: SecretValues, version?: string): Promise<void>;
  /** Changes the current values, and loses no change that is made at the same time. `change` may run more than once. */
  update(change: (values: Map<string, string>) => void): Promise<void>;
}

const MAX_UPDATE_TRIES = 40;

function textOf(values: SecretValues): string {
  return JSON.stringify(Object.fromEntries(values));
}

function valuesIn(text: string | undefined, secretId: string): SecretValues {
  try {
    return new Map(Object.entries(JSON.parse(text || '{}')).map(([name, value]) => [name, String(value)]));
  } catch {
    // The parser's own message would quote the secret.
    throw new Error(`the secret ${secretId} is not a JSON object of names and values`);
  }
}

export function createSecretStore(SecretId: string, aws: AwsOptions): SecretStore {
  const client = createSecretsClient(aws);

  /** False when that version exists with other values. */
  async function put(values: SecretValues, ClientRequestToken?: string): Promise<boolean> {
    const SecretString = textOf(values);
    if (Buffer.byteLength(SecretString) > MAX_SECRET_BYTES) {
      throw new InputError(
        'too_large',
        `together, the secrets would be over the limit of ${formatBytes(MAX_SECRET_BYTES)}`,
      );
    }
    try {
      await client.send(new PutSecretValueCommand({ SecretId, SecretString, ClientRequestToken })).catch((error) => {
        if (!isNamed(error, 'ResourceNotFoundException')) throw error;
        // Some emulators deploy a stack without creating its secrets.
        return client.send(new CreateSecretCommand({ Name: SecretId, SecretString, ClientRequestToken }));
      });
      return true;
    } catch (error) {
      if (isNamed(error, 'ResourceExistsException')) return false;
      throw error;
    }
  }

  async function current(): Promise<{ values: SecretValues; version?: string }> {
    try {
      const { SecretString, VersionId } = await client.send(new GetSecretValueCommand({ SecretId }));
      return { values: valuesIn(SecretString, SecretId), version: VersionId };
    } catch (error) {
      if (isNamed(error, 'ResourceNotFoundException')) return { values: new Map() };
      throw error;
    }
  }

  return {
    read: async () => (await current()).values,
    write: async (values, version) => void (await put(values, version)),

    // Secrets Manager has no conditional write, but it refuses a second version with the same id. Each version's id
    // is derived from the one before it, so of all who read one version, only one writes the next.
    async update(change) {
      for (let tries = 1; tries <= MAX_UPDATE_TRIES; tries++) {
        const { values, version } = await current();
        const changed = new Map(values);
        change(changed);
        if (!version && textOf(changed) === textOf(values)) return;
        if (await put(changed, hash(version || textOf(values)))) return;
        await sleep(Math.random() * Math.min(500, 25 * tries));
      }
      throw new CommandError(
        'in_use',
        'others keep changing the secrets, so nothing was stored; run the command again',
      );
    },
  };
}

/** A read just after a write can still return the version before it, and the next write would then undo this one. */
export async function readBack(
  store: SecretStore,
  subject: string,
  isWritten: (values: SecretValues) => boolean,
): Promise<SecretValues> {
  for (let tries = 0; tries < 20; tries++) {
    const values = await store.read();
    if (isWritten(values)) return values;
    await sleep(250);
  }
  throw new Error(`${subject} was written, but cannot be read back; run the command again`);
}
