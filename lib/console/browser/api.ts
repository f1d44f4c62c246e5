import type { Problem } from '../../config/tenant-definition.ts';
import { SECOND } from '../../contract/duration.ts';
import { messageOf } from '../../contract/errors.ts';
import type { Tenant } from '../../contract/identities.ts';
import { TENANT_HEADERS } from '../../contract/scopes.ts';
import { parseNative, stringifyNative } from '../../sdk/native-json.ts';

/** The API is wherever the console is, also under a stage or a base path. */
export const API_URL = location.origin + location.pathname.replace(/\/console\/?$/, '');

/** Longer than the gateway waits for a function. */
const DEFAULT_TIMEOUT = 35 * SECOND;

export class ApiError extends Error {
  readonly status: number;
  readonly code: string | undefined;
  /** Each mistake of a workflow. */
  readonly problems: readonly Problem[] | undefined;

  constructor(status: number, { code, detail, problems }: { code?: string; detail?: string; problems?: Problem[] }) {
    super(detail ?? `the API answered ${status}`);
    this.status = status;
    this.code = code;
    this.problems = problems;
  }
}

export type Query = Readonly<Record<string, string | null | undefined>>;

export interface Call {
  readonly method?: 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly query?: Query;
  readonly body?: object;
  readonly headers?: Readonly<Record<string, string>>;
  readonly tenant?: Tenant;
  readonly signal?: AbortSignal;
  readonly timeoutMs?: number;
}

export type Api = <T>(path: string, call?: Call) => Promise<T>;

/** Entries without a value are left out. */
export function queryText(query: Query): string {
  const text = String(
    new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []))),
  );
  return text && `?${text}`;
}

export async function callApi<T>(token: string, path: string, call: Call = {}): Promise<T> {
  const { method, query = {}, body, headers, tenant, signal, timeoutMs = DEFAULT_TIMEOUT } = call;
  const deadline = AbortSignal.timeout(timeoutMs);
  const unanswered = (): never => {
    throw new Error(
      deadline.aborted ? 'the API did not answer in time' : 'the API cannot be reached; check the connection',
    );
  };
  const response = await fetch(`${API_URL}/${path}${queryText(query)}`, {
    method,
    headers: {
      ...headers,
      authorization: `Bearer ${token}`,
      ...(body && { 'content-type': 'application/json' }),
      ...(tenant && {
        [TENANT_HEADERS.organisationId]: encodeURIComponent(tenant.organisationId),
        [TENANT_HEADERS.projectId]: encodeURIComponent(tenant.projectId),
      }),
    },
    body: body && stringifyNative(body),
    // The browser's cache makes a request wait for an earlier one to the same address, even for one that hangs.
    cache: 'no-store',
    signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
  }).catch(unanswered);
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => ({})));
  return parseNative((await response.text().catch(unanswered)) || 'null') as T;
}

/** Whether the same request would be refused again. */
export function isFinal(error: unknown): boolean {
  return error instanceof ApiError && error.status < 500 && error.status !== 429;
}

/** A token that only lacks a scope is still good for the rest. */
export function endsSession(error: unknown): boolean {
  return error instanceof ApiError && error.code?.startsWith('token_') === true && error.status === 401;
}

export function sentenceOf(error: unknown): string {
  const message = messageOf(error);
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
}
