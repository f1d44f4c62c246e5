import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { SECOND } from '../../../contract/duration.ts';
import type { ViewWithHealth } from '../../../delivery/destination-view.ts';
import type { Overview as OverviewPage } from '../../../delivery/overview.ts';
import { HEALTH_STATES } from '../../../delivery/state-names.ts';
import { tenantLabel, useShell } from '../frame/shell.ts';
import { type Reading, useResource } from '../hooks/resource.ts';
import { Button } from '../ui/button.tsx';
import { type Filter, Filters, useFilterValues } from '../ui/filters.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Empty, Some, Table, Title } from '../ui/parts.tsx';
import { Badge, type State, wordFor } from '../ui/state.tsx';
import { Ago, formatAge, formatTime } from '../ui/time.tsx';
import { troubleOf } from './health.tsx';

const PAGE_SIZE = 200;
/** The more that a refresh reads, the rarer it is: every 30 seconds for 1,000 destinations. */
const REFRESH = { atLeastMs: 10 * SECOND, perDestinationMs: 30 };

const ALPHABET = new Intl.Collator(undefined, { numeric: true });

const FILTERS: readonly Filter[] = [
  {
    name: 'state',
    label: 'State',
    options: { '': 'Any', ...Object.fromEntries(HEALTH_STATES.map((each) => [each, wordFor(each)])) },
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
  const rank = ({ health }: ViewWithHealth): number => HEALTH_STATES.indexOf(health.state);
  return rank(a) - rank(b) || b.health.held - a.health.held || ALPHABET.compare(titleOf(a), titleOf(b));
}

/** The worst come first. Unless `all` are wanted, it stops with the page that has reached the healthy ones. */
async function readFleet({ get, previous, show }: Reading<Fleet>, all: boolean): Promise<Fleet> {
  const byId = new Map<string, ViewWithHealth>();

  for (let cursor: string | null = null; ; ) {
    const page: OverviewPage = await get('overview', {
      query: { limit: String(PAGE_SIZE), cursor },
      tenant: undefined,
    });
    for (const destination of page.destinations) byId.set(destination.id, destination);
    cursor = page.nextCursor;
    const destinations = [...byId.values()].sort(worstFirst);
    if (cursor === null || (!all && page.destinations.at(-1)?.health.state === 'healthy')) {
      lastRead = { destinations, isWhole: cursor === null };
      return lastRead;
    }
    if (!previous) show({ destinations, isWhole: false });
  }
}

export function Overview(): VNode {
  const { link } = useShell();
  const { state, find = '' } = useFilterValues(FILTERS.map(({ name }) => name));
  const [isAsked, ask] = useState(lastRead?.isWhole === true);
  const all = isAsked || find !== '';
  const fleet = useResource<Fleet>(String(all), (reading) => readFleet(reading, all), {
    initial: lastRead,
    refreshAfter: ({ destinations }) => Math.max(REFRESH.atLeastMs, destinations.length * REFRESH.perDestinationMs),
  });
  const matches = ({ tenant, name, health }: ViewWithHealth): boolean =>
    (!state || health.state === state) &&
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
                  <Empty>{isWhole || !all ? 'No destination matches these filters.' : 'Still reading…'}</Empty>
                ) : (
                  <Some of={found} step={50} noun="destinations" rememberAs="overview">
                    {(shown) => (
                      <Table kind="fleet" columns={['Destination', 'State', 'Why', 'Waiting', 'Log']}>
                        {shown.map((destination) => (
                          <Row key={destination.id} destination={destination} />
                        ))}
                      </Table>
                    )}
                  </Some>
                )}
                {!isWhole && !all && <Button onPress={() => ask(true)}>Read the other healthy ones too</Button>}
              </div>
            </>
          );
        }}
      </Loaded>
    </div>
  );
}

function Totals({ destinations, isWhole }: Fleet): VNode {
  const count = (state: State): number => destinations.filter(({ health }) => health.state === state).length;
  const totals: [string, number, State][] = [
    ...HEALTH_STATES.map((each): [string, number, State] => [wordFor(each), count(each), each]),
    ['Stages waiting', destinations.reduce((sum, { health }) => sum + health.held, 0), 'running'],
  ];
  return (
    <dl class="totals">
      {totals.map(([name, total, state]) => (
        <div key={name} class="card" data-state={total > 0 ? state : 'unset'}>
          <dt>{name}</dt>
          <dd>
            {total.toLocaleString()}
            {!isWhole && state === 'healthy' && '+'}
          </dd>
        </div>
      ))}
    </dl>
  );
}

function Row({ destination }: { destination: ViewWithHealth }): VNode {
  const { id, name, tenant, provider, health } = destination;
  const { link } = useShell();
  const { state, since, held, failed, oldestHeldAt, lastDeliveredAt } = health;
  const age = (time: string): string => formatAge(Date.now() - Date.parse(time));
  return (
    <tr>
      <td>
        <a href={link(`/destinations/${tenant ? name : id}`, {}, tenant ?? null)}>{titleOf(destination)}</a>
        <small>{`${tenant ? name : 'From the configuration'} · ${provider}`}</small>
      </td>
      <td class="when">
        <Badge state={health.state} />
        {state !== 'healthy' && since && (
          <small>
            <time dateTime={since} title={formatTime(since)}>{`for ${age(since)}`}</time>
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
        {failed > 0 && <small>{`${failed.toLocaleString()} failed in the last day`}</small>}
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
        <a
          href={link(`/destinations/${tenant ? name : id}/deliveries`, {}, tenant ?? null)}
          aria-label={`Deliveries of ${titleOf(destination)}`}
        >
          Deliveries
        </a>
      </td>
    </tr>
  );
}
