import { wholeOrganisation } from '../../../contract/identities.ts';
import { printable } from '../../../contract/text.ts';
import type { ViewWithHealth } from '../../../delivery/destination-view.ts';
import { formatElapsed } from '../../../runs/words.ts';
import { type ApiClient, allPages, operatorClient } from '../../api-client.ts';
import { withStack } from '../../connect.ts';
import { present, table } from '../../output.ts';
import { type TenantOptions, tenantIn } from './named.ts';

interface Listed {
  destinations: ViewWithHealth[];
  ofProjects?: ViewWithHealth[];
  operations?: { operation: string; fields: string[] }[];
}

const HEADER = ['DESTINATION', 'ORGANISATION', 'PROJECT', 'PROVIDER', 'STATE', 'HELD', 'FAILED', 'LAST ERROR'];

/** A project's destinations, all of an organisation's, or everyone's with those of the file, the worst first. */
export async function listDestinations(options: TenantOptions & { unhealthy?: boolean }): Promise<void> {
  const tenant = (options.organisation ?? options.project) === undefined ? undefined : tenantIn(options);
  const listed = await withStack(options, async (target): Promise<Listed> => {
    const api = await operatorClient(target);
    if (!tenant)
      return { destinations: await everyones(api, options.unhealthy ? ['down', 'failing', 'paused'] : ['']) };
    const own = await api<Listed>('GET', '/destinations', { tenant });
    if (options.project !== undefined) return own;
    const whole = await api<Listed>('GET', '/destinations', { tenant: wholeOrganisation(tenant) });
    own.destinations = [...whole.destinations, ...(whole.ofProjects ?? [])]
      .filter(({ id }) => !own.destinations.some((known) => known.id === id))
      .concat(own.destinations);
    return own;
  });
  if (options.unhealthy) listed.destinations = listed.destinations.filter(({ health }) => health.state !== 'healthy');
  present(options, listed, () => {
    const open = listed.operations?.map(({ operation }) => operation).join(', ');
    const none = options.unhealthy ? 'No destination is down, failing or paused.' : 'There are no destinations.';
    const shown = listed.destinations.length > 0 ? table(HEADER, listed.destinations.map(rowOf)) : none;
    return open ? `${shown}\nOpen to this tenant: ${open}` : shown;
  });
}

async function everyones(api: ApiClient, states: readonly string[]): Promise<ViewWithHealth[]> {
  const found: ViewWithHealth[] = [];
  for (const state of states)
    found.push(...(await allPages<ViewWithHealth>(api, '/overview', 'destinations', { query: { state } })));
  return found;
}

function rowOf({
  name,
  tenant,
  provider,
  health: { state, since, held, failed, reason = '' },
}: ViewWithHealth): string[] {
  const lasting = state !== 'healthy' && since ? ` for ${formatElapsed(Date.now() - Date.parse(since))}` : '';
  return [
    name,
    tenant?.organisationId ?? '',
    tenant?.projectId ?? '',
    provider,
    state + lasting,
    String(held),
    String(failed),
    reason,
  ].map(printable);
}
