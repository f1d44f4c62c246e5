import { jwtVerify } from 'jose/jwt/verify';
import { Refusal } from '../contract/errors.ts';
import { ALL_PROJECTS, isRunId } from '../contract/identities.ts';
import { type Scope, TENANT_HEADERS, TOKEN_ALGORITHM, TOKEN_ISSUER } from '../contract/scopes.ts';
import type { CachedSecret, SecretReader } from '../platform/secrets.ts';
import type { Runs } from '../runs/store.ts';
import type { TokenRecord, Tokens } from '../tenants/token-store.ts';
import { hasExpired, type Run } from '../workflow/run.ts';
import type { Request } from './http.ts';
import { requireTenant, type Tenancy, tenancyOf } from './tenancy.ts';

export interface Caller extends Tenancy {
  readonly token: TokenRecord;
  /** The run that the path names, if the request's tenant has it. */
  readonly run?: Run;
}

export interface Gatekeeper {
  readonly tokens: Tokens;
  readonly runs: Runs;
  readonly tokenKey: CachedSecret;
}

/** Checks the signature and the stored record on every request, so that a revocation is immediate. */
export async function authenticate(
  { tokens, runs, tokenKey }: Gatekeeper,
  request: Request,
  scope: Scope | 'operator' | 'any',
  runId: string | undefined,
): Promise<Caller> {
  const jwt = /^\s*bearer\s+(\S.*)$/is.exec(request.header('authorization') ?? '')?.[1]?.trim();
  if (!jwt) throw new Refusal('token_missing', 'the token is missing; send the header Authorization: Bearer <token>');
  const { jti, organisationId, projectId } = await verify(jwt, tokenKey);
  if (typeof jti !== 'string' || typeof organisationId !== 'string' || typeof projectId !== 'string') throw invalid();

  const wanted = runId !== undefined && isRunId(runId) ? runId : undefined;
  // A project's own run comes in the same call. Which run a wider token means is known only once it is checked.
  const isWide = projectId === ALL_PROJECTS;
  const { record, run: own } = await tokens.load(jti, { organisationId, projectId }, isWide ? undefined : wanted);
  const now = Date.now();
  if (!record) throw new Refusal('token_invalid', 'the token is not on record, as after a purge; ask for a new one');
  if (record.revokedAt !== undefined) throw new Refusal('token_revoked', 'the token was revoked; ask for a new one');
  if (record.expiresAt !== undefined && record.expiresAt <= now) throw expired();
  if (!record.operator && scope !== 'any' && (scope === 'operator' || !record.scopes.includes(scope))) {
    const lack = scope === 'operator' ? "is not an operator's" : `lacks the scope ${scope}; ask for one that has it`;
    throw new Refusal('insufficient_scope', `the token ${lack}`);
  }
  const tenancy = tenancyOf(record, request);
  const run = isWide && wanted ? await findRun(runs, tenancy, wanted) : own;
  return { token: record, ...tenancy, run: run && !hasExpired(run, now) ? run : undefined };
}

/** A worker need not name the project, unless two have a run with this id, as they do for the same recording. */
async function findRun(runs: Runs, tenancy: Tenancy, runId: string): Promise<Run | undefined> {
  const tenant = requireTenant(tenancy);
  if (!tenancy.allProjects) return runs.get({ tenant, runId });
  const [run, another] = (await runs.withId(runId)).filter(
    (each) => each.tenant.organisationId === tenant.organisationId && !hasExpired(each, Date.now()),
  );
  if (!another) return run;
  throw new Refusal(
    'tenant_required',
    `several projects have a run with this id; name one in the header ${TENANT_HEADERS.projectId}`,
  );
}

const keys = new Map<string, ReturnType<typeof crypto.subtle.importKey>>();

async function verify(jwt: string, tokenKey: SecretReader): Promise<Record<string, unknown>> {
  let outage: unknown;
  const keyFor = async ({ kid }: { kid?: string }): ReturnType<typeof crypto.subtle.importKey> => {
    const secret = await tokenKey(String(kid)).catch((error: unknown) => {
      outage = error;
    });
    if (!secret) throw invalid();
    const key =
      keys.get(secret) ??
      crypto.subtle.importKey('raw', Buffer.from(secret), { name: 'HMAC', hash: 'SHA-256' }, false, ['verify']);
    keys.set(secret, key);
    return key;
  };
  try {
    return (await jwtVerify(jwt, keyFor, { algorithms: [TOKEN_ALGORITHM], issuer: TOKEN_ISSUER })).payload;
  } catch (error) {
    // A store that fails says nothing about the token, and a worker must not give up over it.
    if (outage) throw outage;
    throw (error as { code?: string }).code === 'ERR_JWT_EXPIRED' ? expired() : invalid();
  }
}

function invalid(): Refusal {
  return new Refusal(
    'token_invalid',
    'the token was not issued by this deployment; send it whole, after one "Bearer "',
  );
}

function expired(): Refusal {
  return new Refusal('token_expired', 'the token has expired; ask for a new one');
}

/** Another tenant's run gets the same answer as no run at all. */
export function requireRun({ run }: Caller): Run {
  if (run) return run;
  throw new Refusal(
    'run_not_found',
    "there is no such run in the token's organisation and project; check runId and the token",
  );
}
