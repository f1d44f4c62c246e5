import { randomUUID } from 'node:crypto';
import type { AwsOptions } from '../platform/clients.ts';
import { handlerSecretId } from '../platform/layout.ts';
import { handlerSecretsIn, type Outputs } from '../platform/outputs.ts';
import { createSecretStore, type SecretStore } from '../platform/secret-writer.ts';

/**
 * A deployment's secrets as one list. Destinations share one secret of Secrets Manager. IAM cannot allow a part of
 * one, so each name that a handler may read has its own, which is created when it is first set.
 */
export function deploymentSecrets(outputs: Outputs, aws: AwsOptions): SecretStore {
  const shared = createSecretStore(outputs.SecretsSecret, aws);
  const names = handlerSecretsIn(outputs);
  const storeOf = (name: string): SecretStore =>
    createSecretStore(handlerSecretId(outputs.SecretsSecret, name), aws, outputs.EncryptionKeyArn);
  const readOwn = async (): Promise<Map<string, string>> =>
    new Map((await Promise.all(names.map((name) => storeOf(name).read()))).flatMap((values) => [...values]));

  return {
    ...shared,
    read: async () => new Map([...(await shared.read()), ...(await readOwn())]),

    async update(change) {
      if (names.length === 0) return shared.update(change);
      const own = await readOwn();
      // A value that was set before its handler was deployed is in the shared secret, and moves out here.
      const changed = (values: ReadonlyMap<string, string>): Map<string, string> => {
        const all = new Map([...values, ...own]);
        change(all);
        return all;
      };
      const wanted = changed(await shared.read());
      for (const name of names.filter((name) => wanted.get(name) !== own.get(name))) {
        await storeOf(name).write(new Map([...wanted].filter(([key]) => key === name)), randomUUID());
      }
      await shared.update((values) => {
        const kept = [...changed(values)].filter(([name]) => !names.includes(name));
        values.clear();
        for (const [name, value] of kept) values.set(name, value);
      });
    },
  };
}
