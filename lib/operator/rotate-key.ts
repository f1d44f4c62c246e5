import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { SECOND } from '../contract/duration.ts';
import { CommandError } from '../contract/errors.ts';
import { keyIdOf, seal, unseal } from '../destinations/sealing.ts';
import { allStored, type StoredListing } from '../destinations/stored.ts';
import { pauseAfterConflict } from '../platform/conflicts.ts';
import { createSecretStore, readBack } from '../platform/secret-writer.ts';
import { newestKeyId, nextKeyId } from '../platform/secrets-manager.ts';
import type { Connection } from './connection.ts';

export interface KeyRotation {
  readonly keyId: string;
  /** How many destinations it encrypted anew. */
  readonly reencrypted: number;
  /** Those that no key of the deployment opens. They stay as they are. */
  readonly unreadable: readonly StoredListing[];
}

export interface RotateOptions {
  /** How long a function may take to see a new key, and to end a write that it began under the old one. */
  readonly settleMs?: number;
  onProgress?(reencrypted: number): void;
}

const AT_ONCE = 10;
const MAX_PASSES = 5;

/**
 * Adds a key, and re-encrypts every stored destination under it. Each ciphertext names its key and no key is removed,
 * so everything decrypts at every moment, and so does a backup.
 */
export async function rotateDestinationKey(
  { outputs, aws, destinations }: Connection,
  { settleMs = 2 * SECOND, onProgress }: RotateOptions = {},
): Promise<KeyRotation> {
  const ring = createSecretStore(outputs.DestinationKeysSecret ?? '', aws);
  const [secret, before] = [randomBytes(48).toString('base64url'), await ring.read()];
  if (before.size === 0) throw new CommandError('not_found', 'the secret of the destinations has no key; restore it');
  await ring.update((keys) => void keys.set(nextKeyId(keys), secret));
  const keys = await readBack(ring, 'the new key', (current) => [...current.values()].includes(secret));
  const keyId = newestKeyId(keys);
  const reader = async (id: string): Promise<string | undefined> => keys.get(id);
  const unreadable = new Map<string, StoredListing>();
  let reencrypted = 0;

  async function reencrypt(listing: StoredListing): Promise<void> {
    const address = { tenant: listing.tenant, operation: listing.name };
    for (let tries = 1; ; await pauseAfterConflict(tries++)) {
      const [seen] = await destinations.get([listing.id]);
      // A later key is that of another rotation, which runs at the same time.
      if (!seen?.contents || Number(keyIdOf(seen.contents.sealed).slice(1)) >= Number(keyId.slice(1))) return;
      const { contents, by } = seen;
      const definition = keys.has(keyIdOf(contents.sealed)) && (await unseal(reader, address, contents.sealed));
      if (!definition) return void unreadable.set(listing.id, listing);
      const sealed = seal(keys, address, definition);
      // The nonce stays, since the request that wrote it may still look for it.
      if (await destinations.commit(address, seen, { by, contents: { ...contents, sealed } })) break;
    }
    onProgress?.(++reencrypted);
  }

  for (let passes = 1; passes <= MAX_PASSES; passes++) {
    await sleep(settleMs);
    const earlier = reencrypted;
    await pLimit(AT_ONCE).map(await Array.fromAsync(allStored(destinations)), reencrypt);
    if (passes > 1 && reencrypted === earlier) return { keyId, reencrypted, unreadable: [...unreadable.values()] };
  }
  throw new CommandError(
    'in_use',
    'destinations keep being stored under an old key; finish the deployment, and run this again',
  );
}
