import { MINUTE } from '../contract/duration.ts';
import type { Tenant } from '../contract/identities.ts';
import type { Scope } from '../contract/scopes.ts';
import type { Connection } from '../operator/connection.ts';
import { issueToken } from '../tenants/issue-token.ts';

/** A token for a command's own request. It is not listed, and soon expires. */
export async function ownToken({ tokens, tokenKeys }: Connection, tenant: Tenant, scope: Scope): Promise<string> {
  const expiresAt = Date.now() + 5 * MINUTE;
  const request = { name: 'command line', tenant, scopes: [scope], keyPrefix: '', expiresAt, transient: true };
  return (await issueToken(tokens, tokenKeys, request)).token;
}
