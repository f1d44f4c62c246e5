import { auditCall } from '../../api/audit.ts';
import type { Caller } from '../../api/auth.ts';
import { settingsIn } from '../../api/body.ts';
import { json } from '../../api/http.ts';
import { readListing, readQuery } from '../../api/query.ts';
import type { Handler } from '../../api/router.ts';
import { requireTenant } from '../../api/tenancy.ts';
import { invalidCursor } from '../../contract/cursors.ts';
import { InputError, Refusal } from '../../contract/errors.ts';
import type { Tenant } from '../../contract/identities.ts';
import { LIMITS } from '../../contract/limits.ts';
import { type Scope, WORKER_SCOPES } from '../../contract/scopes.ts';
import { validate } from '../../contract/validation.ts';
import { MAX_PAGE_SIZE } from '../../runs/filter.ts';
import { revokeToken as revoke, revokeIssued, signToken } from '../issue-token.ts';
import { allowsOperation, outOfReach } from '../reach.ts';
import { DEFAULT_EXPIRY, EXPIRY_FORM, parseExpiry, tokenRequestSchema } from '../token-request.ts';
import { isWithin, TENANT_TOKEN_LIFE, type TokenRecord, type Tokens } from '../token-store.ts';
import { stateOf, tokenView } from '../token-view.ts';

const MAX_BODY_BYTES = 16_384;

export const createToken: Handler = async ({ tokens, tokenKey }, call) => {
  const tenant = requireTenant(call);
  const body = validate(tokenRequestSchema, settingsIn(call.request, MAX_BODY_BYTES), 'invalid_request');
  const { name = '', expires = DEFAULT_EXPIRY, keyPrefix } = body;
  const scopes = [...new Set(body.scopes)];
  if (!mayIssue(call, scopes)) {
    throw new Refusal('scope_not_allowed', `this token may issue only ${WORKER_SCOPES.join(' and ')}`);
  }
  if (scopes.includes('workflow-runs.create') && keyPrefix === undefined) {
    throw new InputError('invalid_request', 'workflow-runs.create needs a keyPrefix; "" allows every recording');
  }
  const { token: issuer } = call;
  const operations = body.operations ? [...new Set(body.operations)] : issuer.operations;
  const beyond = operations?.find((operation) => !allowsOperation(issuer, operation));
  if (beyond !== undefined) throw outOfReach(issuer, beyond);
  const expiry = parseExpiry(expires, Date.now());
  if (!expiry) throw new InputError('invalid_request', `expires must be ${EXPIRY_FORM}`);
  const byTenant = !issuer.operator;
  if (byTenant && (expiry.expiresAt ?? Number.POSITIVE_INFINITY) > Date.now() + TENANT_TOKEN_LIFE) {
    throw new InputError(
      'invalid_request',
      'expires must be within two years; only the operator issues a longer token',
    );
  }

  await assertRoom(tokens, call, 1);
  const request = { tenant, scopes, operations, name, keyPrefix, ...expiry, issuedBy: issuer.id, byTenant };
  const { record, token } = await signToken(tokens, await tokenKey.all(), request);
  // Requests at the same time have all passed the first count, and the issuer may have been revoked with all its issue.
  await Promise.all([assertRoom(tokens, call, 0), assertStillActive(tokens, issuer)]).catch(async (error: unknown) => {
    await tokens.remove(record);
    throw error;
  });
  auditCall(call, {
    action: 'token.created',
    ...tenant,
    subject: record.id,
    detail: [...scopes, ...(operations ?? [])].join(' '),
  });
  return json(201, { ...tokenView(record), token });
};

export const listTokens: Handler = async ({ tokens }, call) => {
  const { cursor, limit } = readListing(call.request, [], MAX_PAGE_SIZE).page;
  const all = (await tokens.list(reachOf(call))).filter((record) => couldHaveIssued(call, record));
  const start = cursor ? all.findIndex(({ id }) => id === cursor) + 1 : 0;
  if (cursor && start === 0) {
    throw invalidCursor();
  }
  const page = all.slice(start, start + limit);
  return json(200, { tokens: page.map(tokenView), nextCursor: start + limit < all.length ? page.at(-1)?.id : null });
};

export const getOwnToken: Handler = async (_runtime, { token }) => json(200, tokenView(token));

export const revokeToken: Handler = async ({ tokens }, call) => {
  const { issued = 'false' } = readQuery(call.request, ['issued']);
  if (!['true', 'false'].includes(issued)) throw new InputError('invalid_query', 'issued must be true or false');
  const record = await tokens.withId(call.parameters.id ?? '');
  if (!record || !couldHaveIssued(call, record)) {
    throw new Refusal('token_not_found', 'this token may revoke none with that id; GET /tokens lists those it may');
  }
  const note = ({ tenant, id }: TokenRecord): void =>
    auditCall(call, { action: 'token.revoked', ...tenant, subject: id });
  if (record.revokedAt === undefined) note(await revoke(tokens, record));
  if (issued === 'true') for (const each of await revokeIssued(tokens, record)) note(each);
  return { status: 204, body: '' };
};

function mayIssue({ token }: Caller, scopes: readonly Scope[]): boolean {
  return token.operator === true || scopes.every((scope) => WORKER_SCOPES.includes(scope));
}

function couldHaveIssued(caller: Caller, record: TokenRecord): boolean {
  if (record.operator || record.transient || !isWithin(record, reachOf(caller))) return false;
  const { token } = caller;
  const isNarrower = record.operations?.every((operation) => allowsOperation(token, operation)) ?? !token.operations;
  return token.operator === true || (record.byTenant === true && isNarrower);
}

async function assertStillActive(tokens: Tokens, { id, tenant }: TokenRecord): Promise<void> {
  const { record } = await tokens.load(id, tenant);
  if (!record || record.revokedAt !== undefined) throw new Refusal('token_revoked', 'the token was revoked just now');
}

function reachOf({ tenant, allProjects }: Caller): Partial<Tenant> {
  return (allProjects ? { organisationId: tenant?.organisationId } : tenant) ?? {};
}

/** An organisation's token can name any project, so its tokens are also counted together. */
async function assertRoom(tokens: Tokens, caller: Caller, wanted: number): Promise<void> {
  const tenant = requireTenant(caller);
  const counted =
    caller.token.allProjects && !caller.token.operator ? { organisationId: tenant.organisationId } : tenant;
  const active = (await tokens.list(counted)).filter((record) => stateOf(record) === 'active');
  const limits = [
    ['a tenant', LIMITS.tokens, active.filter((record) => isWithin(record, tenant)).length],
    ['an organisation', LIMITS.organisationTokens, active.length],
  ] as const;
  for (const [holder, limit, count] of limits) {
    if (count + wanted > limit) {
      throw new Refusal('limit_reached', `${holder} may hold ${limit} active tokens, which is the limit; revoke one`);
    }
  }
}
