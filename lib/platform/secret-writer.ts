import { setTimeout as sleep } from 'node:timers/promises';
import { CreateSecretCommand, PutSecretValueCommand } from '@aws-sdk/client-secrets-manager';
import { CommandError, InputError, isNamed } from '../contract/errors.ts';
import { hash } from '../contract/identities.ts';
import { formatBytes } from '../contract/limits.ts';
import type { AwsOptions } from './clients.ts';
import type { SecretValues } from './secrets-manager.ts';
import { createSecretsClient, fetchSecret } from './secrets-manager.ts';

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

/** `KmsKeyId` is for a secret that the first write creates. */
export function createSecretStore(SecretId: string, aws: AwsOptions, KmsKeyId?: string): SecretStore {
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
        // No stack creates a handler's secret, and some emulators create none at all.
        return client.send(new CreateSecretCommand({ Name: SecretId, SecretString, ClientRequestToken, KmsKeyId }));
      });
      return true;
    } catch (error) {
      if (isNamed(error, 'ResourceExistsException')) return false;
      throw error;
    }
  }

  return {
    read: async () => (await fetchSecret(client, SecretId)).values,
    write: async (values, version) => void (await put(values, version)),

    // Secrets Manager has no conditional write, but it refuses a second version with the same id. Each version's id
    // is derived from the one before it, so of all who read one version, only one writes the next.
    async update(change) {
      for (let tries = 1; tries <= MAX_UPDATE_TRIES; tries++) {
        const { values, version } = await fetchSecret(client, SecretId);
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
