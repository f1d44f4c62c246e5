import { InputError, Refusal } from '../contract/errors.ts';
import { ALL_PROJECTS, type Tenant } from '../contract/identities.ts';
import { LIMITS } from '../contract/limits.ts';
import { TENANT_HEADERS } from '../contract/scopes.ts';
import type { TokenRecord } from '../tenants/token-store.ts';
import type { Request } from './http.ts';

/** Whom a request acts for. */
export interface Tenancy {
  /** Missing for an operator who names none. */
  readonly tenant?: Tenant;
  /** The request is for the whole organisation, and `projectId` is `*`. */
  readonly allProjects: boolean;
}

/** The headers choose among the tenants that the token covers, and cannot lead beyond them. */
export function tenancyOf(token: TokenRecord, request: Request): Tenancy {
  const organisationId = headerId(request, TENANT_HEADERS.organisationId);
  const projectId = headerId(request, TENANT_HEADERS.projectId);
  if (token.operator) {
    const tenant =
      organisationId === undefined ? undefined : { organisationId, projectId: projectId ?? organisationId };
    if (!tenant && projectId) throw tenantRequired();
    return { tenant, allProjects: tenant?.projectId === ALL_PROJECTS };
  }
  const own = token.tenant;
  const tenant = { organisationId: organisationId ?? own.organisationId, projectId: projectId ?? own.projectId };
  if (tenant.organisationId !== own.organisationId || (tenant.projectId !== own.projectId && !token.allProjects)) {
    throw new Refusal(
      'tenant_not_allowed',
      'the headers name an organisation or a project that the token does not cover',
    );
  }
  return { tenant, allProjects: token.allProjects === true && tenant.projectId === ALL_PROJECTS };
}

/** A project, or a whole organisation. */
export function requireTenant({ tenant }: Tenancy): Tenant {
  if (tenant) return tenant;
  throw tenantRequired();
}

export function requireProject(tenancy: Tenancy): Tenant {
  if (!tenancy.allProjects) return requireTenant(tenancy);
  throw new Refusal(
    'tenant_required',
    `this route needs one project; name it in the header ${TENANT_HEADERS.projectId}`,
  );
}

function tenantRequired(): Refusal {
  const { organisationId, projectId } = TENANT_HEADERS;
  return new Refusal(
    'tenant_required',
    `an operator names the tenant in the headers ${organisationId} and ${projectId}`,
  );
}

function headerId(request: Request, header: string): string | undefined {
  return idIn(request.header(header.toLowerCase())?.trim(), header) || undefined;
}

/** An id may be any text, and a header or a path cannot, so it is percent-encoded there. */
export function idIn(encoded: string | undefined, subject: string): string {
  const id = percentDecoded(encoded ?? '');
  if (Buffer.byteLength(id) <= LIMITS.idBytes && !id.includes('\0')) return id;
  throw new InputError('invalid_request', `${subject} must be an id of at most ${LIMITS.idBytes} bytes, without NUL`);
}

export function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
