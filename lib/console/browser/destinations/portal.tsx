import type { VNode } from 'preact';
import { SECOND } from '../../../contract/duration.ts';
import type { ViewWithHealth } from '../../../delivery/destination-view.ts';
import { useShell } from '../frame/shell.ts';
import { useResource } from '../hooks/resource.ts';
import { Loaded } from '../ui/loaded.tsx';
import { counted, Empty, Table, Title } from '../ui/parts.tsx';
import { Badge } from '../ui/state.tsx';
import { DestinationPage, type Entry } from './destination.tsx';
import { troubleOf } from './health.tsx';
import { Projects } from './projects.tsx';
import { addressOf } from './settings.ts';

const REFRESH_MS = 5 * SECOND;

interface Listing {
  readonly destinations: readonly ViewWithHealth[];
  readonly operations: readonly { operation: string; fields: string[]; video?: true }[];
  readonly ofProjects?: readonly ViewWithHealth[];
  readonly ofOrganisation?: readonly string[];
}

/** Every operation that is open to the tenant, and every destination that it has. One of the file goes by its id. */
function entriesOf({ destinations, operations, ofProjects, ofOrganisation }: Listing): Entry[] {
  const stored = new Map(destinations.map((destination) => [destination.operation ?? destination.id, destination]));
  const open = new Map(operations.map((each) => [each.operation, each]));
  return [...new Set([...open.keys(), ...stored.keys()])].map((name) => ({
    name,
    fields: open.get(name)?.fields,
    video: open.get(name)?.video,
    ofProjects: ofProjects?.filter(({ operation }) => operation === name),
    isInherited: ofOrganisation?.includes(name),
    destination: stored.get(name),
  }));
}

/** A tenant's destinations. With a `name`, or when there is only one, it shows that one. */
export function Portal({ name }: { name?: string }): VNode {
  const { link, tenant } = useShell();
  const listing = useResource<Entry[]>('', async ({ get }) => entriesOf(await get('destinations')), {
    refreshAfter: () => REFRESH_MS,
  });
  const entries = listing.value ?? [];
  const chosen = entries.find((entry) => entry.name === name || (name === undefined && entries.length === 1));
  return (
    <div class="stack">
      <div class="stack heading">
        {name && !tenant && (
          <a class="back" href="#/overview">
            ← Overview
          </a>
        )}
        {name && tenant && entries.length > (chosen ? 1 : 0) && (
          <a class="back" href={link('/destinations')}>
            ← All destinations
          </a>
        )}
        <div class="actions">
          <Title>{chosen?.destination?.name ?? chosen?.name ?? (name ? 'Destination' : 'Destinations')}</Title>
          {chosen && <Condition {...chosen} />}
        </div>
      </div>
      <Loaded from={listing} what="The destinations">
        {() =>
          chosen ? (
            <DestinationPage key={chosen.name} {...chosen} reload={listing.reload}>
              {chosen.ofProjects && <Projects {...chosen} />}
            </DestinationPage>
          ) : (
            <div class="card">
              {name && <Empty>There is no destination or operation of this name.</Empty>}
              {!name && entries.length === 0 && (
                <Empty>No operation is open to you yet. Whoever runs this service decides which are.</Empty>
              )}
              {!name && entries.length > 0 && (
                <Table kind="operations" columns={['Operation', 'State', 'Goes to']}>
                  {entries.map((entry) => (
                    <Row key={entry.name} {...entry} />
                  ))}
                </Table>
              )}
            </div>
          )
        }
      </Loaded>
    </div>
  );
}

function Condition({ destination, isInherited, ofProjects = [] }: Entry): VNode {
  return (
    <Badge
      state={destination?.health.state ?? (isInherited ? 'inherited' : ofProjects.length > 0 ? 'byProject' : 'unset')}
    />
  );
}

function Row(entry: Entry): VNode {
  const { name, fields, destination, isInherited, ofProjects = [] } = entry;
  const elsewhere = isInherited ? "Your organisation's destination" : ofProjects.length > 0 ? '' : 'Nowhere yet';
  return (
    <tr>
      <td>
        <a href={useShell().link(`/destinations/${name}`)}>{name}</a>
        <small>{fields?.length ? `Fields: ${fields.join(', ')}` : undefined}</small>
      </td>
      <td>
        <Condition {...entry} />
      </td>
      <td class="whole">
        {destination ? addressOf(destination) : <span class="muted">{elsewhere}</span>}
        {ofProjects.length > 0 && (
          <small>{`${counted(ofProjects.length, 'project has its', 'projects have their')} own`}</small>
        )}
        <small>{destination && troubleOf(destination.health)}</small>
      </td>
    </tr>
  );
}
