import { MINUTE } from '../contract/duration.ts';
import { CommandError, messageOf } from '../contract/errors.ts';
import type { Tenant } from '../contract/identities.ts';
import { TENANT_HEADERS } from '../contract/scopes.ts';
import { MAX_PAGE_SIZE } from '../runs/filter.ts';
import { issueToken, OPERATOR } from '../tenants/issue-token.ts';
import type { Target } from './connect.ts';

/** Gives the answer's body, or throws the problem's detail. */
export type ApiClient = <T>(method: string, path: string, options?: ApiRequest) => Promise<T>;

interface ApiRequest {
  tenant?: Tenant;
  body?: string;
  idempotencyKey?: string;
  ifMatch?: string;
}

/** The API's refusal, with the `code` of its problem document. */
export class ApiRefusal extends CommandError {
  readonly problem: string | undefined;

  constructor(detail: string, problem: string | undefined) {
    super('refused', detail);
    this.problem = problem;
  }
}

const TOKEN_LIFE = 30 * MINUTE;

/** The API, as an operator whose token is not listed and soon expires. */
export async function operatorClient({ live, outputs, tokens, tokenKeys, user }: Target): Promise<ApiClient> {
  if (!live) throw new CommandError('no_api', 'this needs the running stack; start it with `stagewire dev`');
  const name = await user();
  const issue = (now: number) => {
    const request = { ...OPERATOR, name, expiresAt: now + TOKEN_LIFE, transient: true };
    return { renewAt: now + TOKEN_LIFE / 2, issued: issueToken(tokens, tokenKeys, request) };
  };
  let current = issue(Date.now());
  await current.issued;
  return async (method, path, { tenant, body, idempotencyKey, ifMatch } = {}) => {
    // A replay can outlast a token.
    if (Date.now() > current.renewAt) current = issue(Date.now());
    const { token } = await current.issued;
    const headers = {
      authorization: `Bearer ${token}`,
      'content-type': 'application/json',
      ...(idempotencyKey && { 'idempotency-key': idempotencyKey }),
      ...(ifMatch && { 'if-match': ifMatch }),
      ...(tenant && {
        [TENANT_HEADERS.organisationId]: encodeURIComponent(tenant.organisationId),
        [TENANT_HEADERS.projectId]: encodeURIComponent(tenant.projectId),
      }),
    };
    const response = await fetch(outputs.ApiUrl + path, { method, headers, body }).catch((error: Error) => {
      throw new CommandError('no_api', `${outputs.ApiUrl} cannot be reached: ${messageOf(error.cause ?? error)}`);
    });
    const answer = response.headers.get('content-type')?.includes('json') ? await response.text() : '';
    const document = JSON.parse(answer || '{}');
    if (response.ok) return document;
    throw new ApiRefusal(document.detail ?? `the API answered ${response.status}`, document.code);
  };
}

/** The items of a listing, which its answers hold in `member`: all of them, or the first `most`. */
export async function allPages<T>(
  api: ApiClient,
  path: string,
  member: string,
  {
    query = {},
    tenant,
    most = Number.POSITIVE_INFINITY,
  }: { query?: Record<string, string | undefined>; tenant?: Tenant; most?: number },
): Promise<T[]> {
  const items: T[] = [];
  for (let cursor: string | null = ''; cursor !== null && items.length < most; ) {
    const given = Object.entries({ ...query, cursor, limit: String(Math.min(most, MAX_PAGE_SIZE)) });
    const search = new URLSearchParams(
      given.flatMap(([name, value]): [string, string][] => (value ? [[name, value]] : [])),
    );
    const page: Record<string, T[]> & { nextCursor: string | null } = await api('GET', `${path}?${search}`, { tenant });
    items.push(...(page[member] ?? []));
    cursor = page.nextCursor;
  }
  return items.slice(0, most);
}
