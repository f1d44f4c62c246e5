import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { decodeText } from '../contract/text.ts';

type Values = Record<string, string>;
type Answer = { SecretString?: string } | { name: string; message: string };

/** The part of Secrets Manager that the functions and the command line use. */
export interface LocalSecrets {
  answer(operation: string, input: Record<string, string | undefined>): Answer;
  /** Adds values to a secret without storing them. What `secrets set` stored takes precedence. */
  supply(secretId: string, values: () => Values): void;
  /** Gives a secret a random value under `key`, once, as CloudFormation does when it creates one. */
  generate(secretId: string, key: string): void;
}

export function createLocalSecrets(file?: string): LocalSecrets {
  const stored: Record<string, { values: Values; version?: string }> =
    file && existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : {};
  const suppliers = new Map<string, () => Values>();
  function store(secretId: string, values: Values, version?: string): void {
    stored[secretId] = { values, version };
    if (!file) return;
    writeFileSync(`${file}.new`, JSON.stringify(stored), { mode: 0o600 });
    renameSync(`${file}.new`, file);
  }
  return {
    generate(secretId, key) {
      if (!stored[secretId]) store(secretId, { [key]: randomBytes(48).toString('base64url') });
    },

    supply: (secretId, values) => void suppliers.set(secretId, values),

    answer(operation, { SecretId = '', SecretString = '{}', ClientRequestToken }) {
      const supplied = suppliers.get(SecretId)?.() ?? {};
      if (operation === 'GetSecretValue')
        return { SecretString: JSON.stringify({ ...supplied, ...stored[SecretId]?.values }) };
      if (operation !== 'PutSecretValue')
        return { name: 'InvalidAction', message: `the local stack has no ${operation}` };
      if (stored[SecretId]?.version === ClientRequestToken) {
        return { name: 'ResourceExistsException', message: 'this version exists' };
      }
      // A write sends back all that it read; what came from the environment stays there.
      const own = Object.entries(JSON.parse(SecretString) as Values).filter(
        ([name, value]) => supplied[name] !== value,
      );
      store(SecretId, Object.fromEntries(own), ClientRequestToken);
      return {};
    },
  };
}

/** The named values, from the environment, else from the `.env` files, else from `fallback`. */
export function secretsFromEnvironment(
  names: readonly string[],
  env: Readonly<Record<string, string | undefined>>,
  envFiles: readonly string[],
  fallback: Readonly<Values>,
): Values {
  const files = envFiles.filter(existsSync).map((file) => parseEnv(decodeText(readFileSync(file), file)));
  return Object.fromEntries(
    names.flatMap((name) => {
      const value = [env, ...files, fallback]
        .map((source) => source[name])
        .find((found) => typeof found === 'string' && found);
      return value ? [[name, value]] : [];
    }),
  );
}
