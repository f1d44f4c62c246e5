import { printable } from '../../../contract/text.ts';
import { allStored } from '../../../destinations/stored.ts';
import { type DestinationView, destinationView } from '../../../destinations/view.ts';
import { operatorClient } from '../../api-client.ts';
import { withStack } from '../../connect.ts';
import { present, table } from '../../output.ts';
import { type TenantOptions, tenantIn } from './named.ts';

interface Listed {
  destinations: DestinationView[];
  operations?: { operation: string; fields: string[] }[];
}

/** A project's destinations, all of an organisation's, or everyone's with those of the file. */
export async function listDestinations(options: TenantOptions): Promise<void> {
  const tenant = (options.organisation ?? options.project) === undefined ? undefined : tenantIn(options);
  const listed = await withStack(options, async (target): Promise<Listed> => {
    const api = await operatorClient(target);
    const own = await api<Listed>('GET', '/destinations', { tenant });
    if (options.project !== undefined) return own;
    const ids = new Set(own.destinations.map(({ id }) => id));
    for await (const listing of allStored(target.destinations, { organisationId: tenant?.organisationId })) {
      if (ids.has(listing.id)) continue;
      own.destinations.push({ ...destinationView({ listing }), operation: listing.name, tenant: listing.tenant });
    }
    return own;
  });
  present(options, listed, () => {
    const rows = listed.destinations.map(({ name, tenant: owner, provider, whenDown }) =>
      [name, owner?.organisationId ?? '', owner?.projectId ?? '', provider, whenDown].map(printable),
    );
    const open = listed.operations?.map(({ operation }) => operation).join(', ');
    const header = ['DESTINATION', 'ORGANISATION', 'PROJECT', 'PROVIDER', 'WHEN DOWN'];
    const shown = rows.length > 0 ? table(header, rows) : 'There are no destinations.';
    return open ? `${shown}\nOpen to this tenant: ${open}` : shown;
  });
}
