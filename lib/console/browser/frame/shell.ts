import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Tenant } from '../../../contract/identities.ts';
import type { Scope } from '../../../contract/scopes.ts';
import type { TokenView } from '../../../tenants/token-view.ts';
import { type Api, callApi, endsSession, type Query, queryText } from '../api.ts';
import type { Address } from './address.ts';

export const ALL_PROJECTS = '*';

/** How a page tells the user what happened. */
export interface Messages {
  /** Shows an error at the top of the page. Without one, it clears that place. */
  alert(error?: unknown): void;
  /** Tells a screen reader. */
  announce(text: string): void;
}

/** What a page gets from the frame around it. */
export interface Shell {
  readonly address: Address;
  readonly token: TokenView;
  /** Whom the page is about. Missing for an operator who has chosen nobody. */
  readonly tenant?: Tenant;
  /** Calls the API for `tenant`. */
  readonly api: Api;
  can(scope: Scope): boolean;
  /** An address that stays with the tenant, or leads to `other`; `null` is nobody. */
  link(path: string, query?: Query, other?: Tenant | null): string;
}

export const MessagesContext = createContext<Messages>(undefined as never);
export const ShellContext = createContext<Shell>(undefined as never);

export const useMessages = (): Messages => useContext(MessagesContext);
export const useShell = (): Shell => useContext(ShellContext);

export function createShell(
  secret: string,
  token: TokenView,
  address: Address,
  onEnded: (error: unknown) => void,
): Shell {
  const tenant = tenantIn(address, token);
  return {
    address,
    token,
    tenant,
    api: <T>(...[path, call]: Parameters<Api>) =>
      callApi<T>(secret, path, { tenant, ...call }).catch((error: unknown) => {
        if (endsSession(error)) onEnded(error);
        throw error;
      }),
    can: (scope) => token.operator === true || token.scopes.includes(scope),
    link(path, query = {}, other = tenant ?? null) {
      // Also for a project's token, so that a link which it copies shows an operator the same.
      const named = { organisation: other?.organisationId, project: other?.projectId };
      return `#${path}${queryText({ ...named, ...query })}`;
    },
  };
}

export function coversSeveral({ projectId }: TokenView): boolean {
  return projectId === ALL_PROJECTS;
}

/** The address names the tenant, so that a link shows a colleague the same. The API refuses one that is not the token's. */
function tenantIn({ query }: Address, token: TokenView): Tenant | undefined {
  const organisationId = query.get('organisation') || (token.operator ? undefined : token.organisationId);
  if (organisationId === undefined) return undefined;
  return { organisationId, projectId: query.get('project') || (token.operator ? organisationId : token.projectId) };
}

export function tenantLabel({ organisationId, projectId }: Tenant): string {
  return [...new Set([organisationId, projectId === ALL_PROJECTS ? 'all projects' : projectId])].join(' / ');
}
