import type { VNode } from 'preact';
import { SECOND } from '../../../contract/duration.ts';
import type { ViewWithHealth } from '../../../delivery/destination-view.ts';
import type { Overview as OverviewPage } from '../../../destinations/overview.ts';
import { tenantLabel, useShell } from '../frame/shell.ts';
import { type Reading, useResource } from '../hooks/resource.ts';
import { type Filter, Filters, useFilterValues } from '../ui/filters.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Empty, Some, Table, Title } from '../ui/parts.tsx';
import { Badge, type State, wordFor } from '../ui/state.tsx';
import { Ago, formatAge, formatTime } from '../ui/time.tsx';
import { CONDITIONS, conditionOf, onsetOf, troubleOf } from './trouble.ts';

const PAGE_SIZE = 200;
/** A refresh reads every destination, so the more there are, the rarer it is: every 30 seconds for 1,000. */
const REFRESH = { atLeastMs: 10 * SECOND, perDestinationMs: 30 };

const ALPHABET = new Intl.Collator(undefined, { numeric: true });

const FILTERS: readonly Filter[] = [
  {
    name: 'state',
    label: 'State',
    options: { '': 'Any', ...Object.fromEntries(CONDITIONS.map((each) => [each, wordFor(each)])) },
  },
  { name: 'find', label: 'Customer or destination', placeholder: 'Part of a name' },
];

interface Fleet {
  readonly destinations: readonly ViewWithHealth[];
  readonly isWhole: boolean;
}

/** So that Back finds the same rows at once. Every operator's token sees the same. */
let lastRead: Fleet | undefined;

function titleOf({ tenant, name }: ViewWithHealth): string {
  return tenant ? tenantLabel(tenant) : name;
}

function worstFirst(a: ViewWithHealth, b: ViewWithHealth): number {
  const rank = ({ health }: ViewWithHealth): number => CONDITIONS.indexOf(conditionOf(health));
  return rank(a) - rank(b) || b.health.held - a.health.held || ALPHABET.compare(titleOf(a), titleOf(b));
}

/** The worst come first, so they are on the screen while the healthy ones are still being read. */
async function readFleet({ get, previous, show }: Reading<Fleet>): Promise<Fleet> {
  const byId = new Map<string, ViewWithHealth>();

  for (let cursor: string | null = null; ; ) {
    const page: OverviewPage = await get('overview', {
      query: { limit: String(PAGE_SIZE), cursor },
      tenant: undefined,
    });
    for (const destination of page.destinations) byId.set(destination.id, destination);
    cursor = page.nextCursor;
    const destinations = [...byId.values()].sort(worstFirst);
    if (cursor === null) {
      lastRead = { destinations, isWhole: true };
      return lastRead;
    }
    if (!previous?.isWhole) show({ destinations, isWhole: false });
  }
}

export function Overview(): VNode {
  const { link } = useShell();
  const { state, find = '' } = useFilterValues(FILTERS.map(({ name }) => name));
  const fleet = useResource('', readFleet, {
    initial: lastRead,
    refreshAfter: ({ destinations }) => Math.max(REFRESH.atLeastMs, destinations.length * REFRESH.perDestinationMs),
  });
  const matches = ({ tenant, name, health }: ViewWithHealth): boolean =>
    (!state || conditionOf(health) === state) &&
    `${tenant ? tenantLabel(tenant) : ''} ${name}`.toLowerCase().includes(find.toLowerCase());
  return (
    <div class="stack">
      <Title>Overview</Title>
      <Loaded from={fleet} what="The overview">
        {({ destinations, isWhole }) => {
          if (destinations.length === 0 && isWhole) {
            return (
              <div class="card">
                <Empty>
                  There are no destinations yet. Each appears here once a customer or the configuration has set it.
                </Empty>
              </div>
            );
          }
          const found = destinations.filter(matches);
          return (
            <>
              <Totals destinations={destinations} isWhole={isWhole} />
              <Filters
                filters={FILTERS}
                submit="Show"
                addressOf={(chosen) => link('/overview', chosen, null)}
                refresh={fleet.reload}
              />
              <div class="card stack">
                {found.length === 0 ? (
                  <Empty>{isWhole ? 'No destination matches these filters.' : 'Still reading…'}</Empty>
                ) : (
                  <Some of={found} step={50} noun="destinations" rememberAs="overview">
                    {(shown) => (
                      <Table kind="fleet" columns={['Destination', 'State', 'Why', 'Waiting', 'Runs']}>
                        {shown.map((destination) => (
                          <Row key={destination.id} destination={destination} />
                        ))}
                      </Table>
                    )}
                  </Some>
                )}
              </div>
            </>
          );
        }}
      </Loaded>
    </div>
  );
}

function Totals({ destinations, isWhole }: Fleet): VNode {
  const count = (state: State): number => destinations.filter(({ health }) => conditionOf(health) === state).length;
  const totals: [string, number, State][] = [
    ...CONDITIONS.map((each): [string, number, State] => [wordFor(each), count(each), each]),
    ['Stages waiting', destinations.reduce((sum, { health }) => sum + health.held, 0), 'running'],
  ];
  return (
    <dl class="totals" aria-busy={!isWhole}>
      {totals.map(([name, total, state]) => (
        <div key={name} class="card" data-state={total > 0 ? state : 'unset'}>
          <dt>{name}</dt>
          <dd>
            {total.toLocaleString()}
            {!isWhole && '+'}
          </dd>
        </div>
      ))}
    </dl>
  );
}

function Row({ destination }: { destination: ViewWithHealth }): VNode {
  const { id, name, tenant, provider, health } = destination;
  const { link } = useShell();
  const { held, oldestHeldAt, lastDeliveredAt } = health;
  const onset = onsetOf(health);
  const age = (time: string): string => formatAge(Date.now() - Date.parse(time));
  return (
    <tr>
      <td>
        <a href={link(`/destinations/${tenant ? name : id}`, {}, tenant ?? null)}>{titleOf(destination)}</a>
        <small>{`${tenant ? name : 'From the configuration'} · ${provider}`}</small>
      </td>
      <td class="when">
        <Badge state={conditionOf(health)} />
        {onset && (
          <small>
            <time dateTime={onset.at} title={formatTime(onset.at)}>
              {`for ${age(onset.at)}${onset.orEarlier ? ' or more' : ''}`}
            </time>
          </small>
        )}
      </td>
      <td class="whole why">
        {troubleOf(health) ?? (
          <span class="muted">
            {lastDeliveredAt ? (
              <>
                Delivered <Ago time={lastDeliveredAt} />
              </>
            ) : (
              'No stage delivered yet'
            )}
          </span>
        )}
      </td>
      <td class="when">
        {held > 0 ? (
          <>
            <b>{held.toLocaleString()}</b>
            <span class="cramped"> waiting</span>
          </>
        ) : (
          <span class="muted roomy">–</span>
        )}
        {oldestHeldAt && <small>{`oldest ${age(oldestHeldAt)}`}</small>}
      </td>
      <td class="when end">
        {tenant && (
          <a href={link('/runs', {}, tenant)} aria-label={`Runs of ${tenantLabel(tenant)}`}>
            Runs
          </a>
        )}
      </td>
    </tr>
  );
}
