import { printable } from '../../../contract/text.ts';
import { type ViewWithHealth, viewsWithHealth } from '../../../delivery/destination-view.ts';
import type { Overview } from '../../../destinations/overview.ts';
import { allStored } from '../../../destinations/stored.ts';
import { MAX_PAGE_SIZE } from '../../../runs/filter.ts';
import { formatElapsed } from '../../../runs/words.ts';
import { type ApiClient, operatorClient } from '../../api-client.ts';
import { withStack } from '../../connect.ts';
import { present, table } from '../../output.ts';
import { type TenantOptions, tenantIn } from './named.ts';

interface Listed {
  destinations: ViewWithHealth[];
  operations?: { operation: string; fields: string[] }[];
}

const HEADER = ['DESTINATION', 'ORGANISATION', 'PROJECT', 'PROVIDER', 'STATE', 'HELD', 'LAST ERROR'];

/** A project's destinations, all of an organisation's, or everyone's with those of the file, the worst first. */
export async function listDestinations(options: TenantOptions & { unhealthy?: boolean }): Promise<void> {
  const tenant = (options.organisation ?? options.project) === undefined ? undefined : tenantIn(options);
  const listed = await withStack(options, async (target): Promise<Listed> => {
    const api = await operatorClient(target);
    if (!tenant) return { destinations: await everyones(api, options.unhealthy ? ['down', 'paused'] : ['']) };
    const own = await api<Listed>('GET', '/destinations', { tenant });
    if (options.project !== undefined) return own;
    const all = await Array.fromAsync(allStored(target.destinations, { organisationId: tenant.organisationId }));
    const others = all.filter(({ id }) => !own.destinations.some((known) => known.id === id));
    own.destinations.push(
      ...(await viewsWithHealth(
        target.states,
        others.map((listing) => ({ listing })),
      )),
    );
    return own;
  });
  if (options.unhealthy) listed.destinations = listed.destinations.filter(({ health }) => health.state !== 'healthy');
  present(options, listed, () => {
    const open = listed.operations?.map(({ operation }) => operation).join(', ');
    const none = options.unhealthy ? 'No destination is down or paused.' : 'There are no destinations.';
    const shown = listed.destinations.length > 0 ? table(HEADER, listed.destinations.map(rowOf)) : none;
    return open ? `${shown}\nOpen to this tenant: ${open}` : shown;
  });
}

async function everyones(api: ApiClient, states: readonly string[]): Promise<ViewWithHealth[]> {
  const found: ViewWithHealth[] = [];
  for (const state of states) {
    for (let cursor: string | null = ''; cursor !== null; ) {
      const page: Overview = await api(
        'GET',
        `/overview?${new URLSearchParams({ state, cursor, limit: String(MAX_PAGE_SIZE) })}`,
      );
      found.push(...page.destinations);
      cursor = page.nextCursor;
    }
  }
  return found;
}

function rowOf({ name, tenant, provider, health: { state, since, held, recentFailures } }: ViewWithHealth): string[] {
  const lasting = state !== 'healthy' && since ? ` for ${formatElapsed(Date.now() - Date.parse(since))}` : '';
  const error = state === 'down' ? (recentFailures[0]?.error ?? '') : '';
  return [
    name,
    tenant?.organisationId ?? '',
    tenant?.projectId ?? '',
    provider,
    state + lasting,
    String(held),
    error,
  ].map(printable);
}
