import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { SignJWT } from 'jose/jwt/sign';
import { ALL_PROJECTS, hash } from '../contract/identities.ts';
import { SCOPES, TOKEN_ALGORITHM, TOKEN_ISSUER } from '../contract/scopes.ts';
import { readBack, type SecretStore } from '../platform/secret-writer.ts';
import { newestKeyId, nextKeyId, type SecretValues } from '../platform/secrets-manager.ts';
import type { TokenRecord, Tokens } from './token-store.ts';
import { stateOf } from './token-view.ts';

export type TokenRequest = Omit<TokenRecord, 'id' | 'createdAt' | 'revokedAt' | 'keyId' | 'allProjects'>;

export interface Issued {
  readonly record: TokenRecord;
  readonly token: string;
}

/** What makes a request that of an operator's token. */
export const OPERATOR = {
  operator: true,
  tenant: { organisationId: '*', projectId: ALL_PROJECTS },
  scopes: SCOPES,
  keyPrefix: '',
} as const satisfies Partial<TokenRequest>;

/** Signs with the newest key, and makes the first one if there is none. */
export async function issueToken(tokens: Tokens, keyRing: SecretStore, request: TokenRequest): Promise<Issued> {
  const stored = await keyRing.read();
  return signToken(tokens, stored.size > 0 ? stored : await addSigningKey(keyRing, stored), request);
}

export async function signToken(tokens: Tokens, keys: SecretValues, request: TokenRequest): Promise<Issued> {
  const allProjects = request.tenant.projectId === ALL_PROJECTS || undefined;
  const keyId = newestKeyId(keys);
  const record = { id: randomBytes(12).toString('hex'), ...request, allProjects, createdAt: Date.now(), keyId };
  const jwt = new SignJWT({ ...record.tenant })
    .setProtectedHeader({ alg: TOKEN_ALGORITHM, kid: keyId })
    .setIssuer(TOKEN_ISSUER)
    .setJti(record.id)
    .setIssuedAt();
  if (record.expiresAt !== undefined) jwt.setExpirationTime(Math.ceil(record.expiresAt / 1000));
  const token = await jwt.sign(Buffer.from(keys.get(keyId) ?? ''));
  await tokens.save(record);
  return { record, token };
}

export async function revokeToken(tokens: Tokens, record: TokenRecord): Promise<TokenRecord> {
  const revoked = { ...record, revokedAt: Date.now() };
  await tokens.save(revoked);
  return revoked;
}

/** The listing of tokens lags behind the table by less than this. */
const INDEX_LAG = 1000;

/** Revokes the tokens that a revoked one issued, and those that they did. Returns those that it revoked. */
export async function revokeIssued(tokens: Tokens, issuer: TokenRecord): Promise<TokenRecord[]> {
  await sleep(INDEX_LAG);
  const all = await tokens.list(issuer.operator ? {} : { organisationId: issuer.tenant.organisationId });
  const issued = all.filter(({ issuedBy }) => issuedBy === issuer.id);
  const revoked: TokenRecord[] = [];
  for (const record of issued) if (record.revokedAt === undefined) revoked.push(await revokeToken(tokens, record));
  const issuers = issued.filter(({ scopes }) => scopes.includes('destinations.manage'));
  return revoked.concat(...(await Promise.all(issuers.map((record) => revokeIssued(tokens, record)))));
}

/** Adds a key to those in `keep`. Of two commands that add the same id at once, one wins, and both read its key. */
async function addSigningKey(keyRing: SecretStore, keys: SecretValues, keep = keys): Promise<SecretValues> {
  const keyId = nextKeyId(keys);
  await keyRing.write(new Map([...keep, [keyId, randomBytes(32).toString('base64url')]]), hash(keyId));
  return readBack(keyRing, `the signing key ${keyId}`, (current) => current.has(keyId));
}

export interface Rotation {
  /** The key that signs from now on. */
  readonly keyId: string;
  /** Older keys, which still verify tokens. */
  readonly kept: readonly string[];
  readonly dropped: readonly string[];
}

/** Signs with a new key from now on, and drops the older ones that no usable token was signed with. */
export async function rotateSigningKey(tokens: Tokens, keyRing: SecretStore): Promise<Rotation> {
  const [keys, records] = await Promise.all([keyRing.read(), tokens.list()]);
  const usable = records.filter((record) => stateOf(record) === 'active');
  // The listing may not yet show a token that the newest key has just signed.
  const needed = new Set([newestKeyId(keys), ...usable.map(({ keyId }) => keyId)]);
  const keep = new Map([...keys].filter(([id]) => needed.has(id)));
  const keyId = newestKeyId(await addSigningKey(keyRing, keys, keep));
  return { keyId, kept: [...keep.keys()], dropped: [...keys.keys()].filter((id) => !needed.has(id)) };
}
