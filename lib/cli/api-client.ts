import { MINUTE } from '../contract/duration.ts';
import { CommandError, messageOf } from '../contract/errors.ts';
import type { Tenant } from '../contract/identities.ts';
import { TENANT_HEADERS } from '../contract/scopes.ts';
import { commandLineUser } from '../operator/audit.ts';
import { issueToken, OPERATOR } from '../tenants/issue-token.ts';
import type { Target } from './connect.ts';

/** Gives the answer's body, or throws the problem's detail. */
export type ApiClient = <T>(method: string, path: string, options?: ApiRequest) => Promise<T>;

interface ApiRequest {
  tenant?: Tenant;
  body?: string;
  idempotencyKey?: string;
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
export async function operatorClient({ live, outputs, tokens, tokenKeys }: Target): Promise<ApiClient> {
  if (!live) throw new CommandError('no_api', 'this needs the running stack; start it with `stagewire dev`');
  const issue = (now: number) => {
    const request = { ...OPERATOR, name: commandLineUser(), expiresAt: now + TOKEN_LIFE, transient: true };
    return { renewAt: now + TOKEN_LIFE / 2, issued: issueToken(tokens, tokenKeys, request) };
  };
  let current = issue(Date.now());
  await current.issued;
  return async (method, path, { tenant, body, idempotencyKey } = {}) => {
    // A replay can outlast a token.
    if (Date.now() > current.renewAt) current = issue(Date.now());
    const { token } = await current.issued;
    const headers = {
      authorization: `Bearer ${token}`,
      'content-type': 'application/json',
      ...(idempotencyKey && { 'idempotency-key': idempotencyKey }),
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
