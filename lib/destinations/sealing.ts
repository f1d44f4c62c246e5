import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { Outage } from '../contract/errors.ts';
import type { JsonObject } from '../contract/json.ts';
import { DESTINATION_KEY_ID, tenantKey } from '../platform/layout.ts';
import type { SecretReader } from '../platform/secrets.ts';
import { newestKeyId, type SecretValues } from '../platform/secrets-manager.ts';
import type { Destination } from './providers/index.ts';
import type { DestinationAddress } from './store.ts';

/** All of a stored destination that is encrypted. Its address is part of it, so no secret can be sent elsewhere. */
export interface Definition {
  /** As its tenant wrote it, with each secret by value. */
  readonly given: JsonObject;
  readonly destination: Destination;
  /** For each secret that `destination` names, its path in `given`. */
  readonly sources: Readonly<Record<string, readonly string[]>>;
  /** Signing secrets that were rotated out, and still sign for a while. */
  readonly retired: readonly { readonly secret: string; readonly until: number }[];
}

const CIPHER = 'aes-256-gcm';
const GCM = { authTagLength: 16 };

/** `<key id>.<iv>.<tag>.<ciphertext>`, under the newest key. It opens only for the same tenant and operation. */
export function seal(keys: SecretValues, address: DestinationAddress, definition: Definition): string {
  const [keyId, iv] = [keys.size > 0 ? newestKeyId(keys) : DESTINATION_KEY_ID, randomBytes(12)];
  const cipher = createCipheriv(CIPHER, keyFrom(keys.get(keyId), keyId), iv, GCM).setAAD(boundTo(address));
  const text = Buffer.concat([cipher.update(JSON.stringify(definition)), cipher.final()]);
  return [keyId, ...[iv, cipher.getAuthTag(), text].map((part) => part.toString('base64url'))].join('.');
}

/** Nothing, if it was altered, or sealed for another address or under another key. */
export async function unseal(
  keys: SecretReader,
  address: DestinationAddress,
  sealed: string,
): Promise<Definition | undefined> {
  const [keyId = '', ...parts] = sealed.split('.');
  const [iv, tag, text] = parts.map((part) => Buffer.from(part, 'base64url'));
  if (!iv || !tag || !text) return undefined;
  const key = keyFrom(await keys(keyId), keyId);
  try {
    const decipher = createDecipheriv(CIPHER, key, iv, GCM).setAAD(boundTo(address)).setAuthTag(tag);
    return JSON.parse(Buffer.concat([decipher.update(text), decipher.final()]).toString());
  } catch {
    return undefined;
  }
}

export function keyIdOf(sealed: string): string {
  return sealed.slice(0, sealed.indexOf('.'));
}

export const UNREADABLE = "its secrets do not decrypt with this deployment's key; set the whole destination again";

function boundTo({ tenant, operation }: DestinationAddress): Buffer {
  return Buffer.from(`${tenantKey(tenant)}\0${operation}`);
}

/** Secrets Manager generates a password, and not a key. */
function keyFrom(secret: string | undefined, keyId: string): Buffer {
  if (!secret) throw new Outage(`the deployment's destination-keys secret has no key ${keyId}; restore it`);
  return Buffer.from(hkdfSync('sha256', secret, '', 'stagewire destinations', 32));
}
