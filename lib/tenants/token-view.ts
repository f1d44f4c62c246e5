import type { TokenRecord } from './token-store.ts';

export interface TokenView extends Pick<TokenRecord, 'id' | 'name' | 'scopes' | 'keyPrefix' | 'keyId' | 'operator'> {
  operations?: readonly string[];
  organisationId: string;
  projectId: string;
  state: 'active' | 'expired' | 'revoked';
  /** The id of the token that issued it through the API. */
  issuedBy?: string;
  /** Whose token that was. A command counts as the operator. */
  issuer: 'operator' | 'tenant';
  createdAt?: string;
  expiresAt?: string;
  revokedAt?: string;
}

export function stateOf({ revokedAt, expiresAt }: TokenRecord): TokenView['state'] {
  if (revokedAt !== undefined) return 'revoked';
  return expiresAt !== undefined && expiresAt <= Date.now() ? 'expired' : 'active';
}

export function tokenView(record: TokenRecord): TokenView {
  const { id, name, scopes, keyPrefix, keyId, operator, issuedBy, tenant, createdAt, expiresAt, revokedAt } = record;
  const iso = (time: number | undefined): string | undefined =>
    time === undefined ? undefined : new Date(time).toISOString();
  return {
    ...{ id, name, scopes, keyPrefix, keyId, operator, issuedBy, ...tenant, state: stateOf(record) },
    ...{ operations: record.operations, issuer: record.byTenant ? 'tenant' : 'operator' },
    ...{ createdAt: iso(createdAt), expiresAt: iso(expiresAt), revokedAt: iso(revokedAt) },
  };
}
