import type { VNode } from 'preact';
import { SECOND } from '../../../contract/duration.ts';
import type { DeliveryView } from '../../../delivery/log.ts';
import { DELIVERY_STATES } from '../../../delivery/state-names.ts';
import { ALL_PROJECTS, tenantLabel, useShell } from '../frame/shell.ts';
import { usePaged } from '../hooks/paged.ts';
import { Button } from '../ui/button.tsx';
import { boundsOf, type Filter, Filters, useFilterValues } from '../ui/filters.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { counted, Empty, Table, Title } from '../ui/parts.tsx';
import { Badge, wordFor } from '../ui/state.tsx';
import { Ago } from '../ui/time.tsx';

const REFRESH_MS = 5 * SECOND;

const FILTERS: readonly Filter[] = [
  {
    name: 'state',
    label: 'State',
    options: { '': 'Any', ...Object.fromEntries(DELIVERY_STATES.map((state) => [state, wordFor(state)])) },
  },
  { name: 'day', label: 'Day', type: 'date' },
  { name: 'device', label: 'Device', placeholder: 'Its key or name' },
  { name: 'key', label: 'Recording', placeholder: 'Its whole key' },
];

export function DeliveryLog({ name }: { name: string }): VNode {
  const { link } = useShell();
  const { day, ...filter } = useFilterValues(FILTERS.map((each) => each.name));
  const [since, until] = boundsOf(day);
  const path = `destinations/${name}/deliveries`;
  const list = usePaged<DeliveryView>(path, 'deliveries', { ...filter, since, until }, REFRESH_MS);
  const none =
    day || Object.keys(filter).length > 0 ? 'No delivery matches these filters.' : 'Nothing has been sent here yet.';
  return (
    <div class="stack">
      <div class="stack heading">
        <a class="back" href={link(`/destinations/${name}`)}>
          ← The destination
        </a>
        <Title>Deliveries</Title>
      </div>
      <Filters
        filters={FILTERS}
        submit="Show deliveries"
        addressOf={(chosen) => link(`/${path}`, chosen)}
        refresh={list.reload}
      />
      <div class="card stack">
        <Loaded from={list} what="The deliveries">
          {({ items, nextCursor }) => (
            <>
              {items.length > 0 ? (
                <Table kind="deliveries" columns={['Recording', 'State', 'What happened', 'Dispatched']}>
                  {items.map((delivery) => (
                    <Row
                      key={delivery.runId + delivery.projectId + delivery.operation}
                      path={path}
                      delivery={delivery}
                    />
                  ))}
                </Table>
              ) : (
                <Empty>{nextCursor ? 'None of the newest deliveries matches.' : none}</Empty>
              )}
              {nextCursor && <Button onPress={list.more}>Show older deliveries</Button>}
            </>
          )}
        </Loaded>
      </div>
    </div>
  );
}

export function storyOf({ state, reason, attempts }: DeliveryView): string {
  const { error, status } = attempts.at(-1) ?? {};
  if (state === 'waiting') return error ? `Not delivered yet: ${error}` : 'Not sent yet';
  if (state === 'delivered') return `${status ? `Answered ${status}` : 'Taken'}, and its result is awaited`;
  return reason ?? 'Its work is done';
}

function Row({ path, delivery }: { path: string; delivery: DeliveryView }): VNode {
  const { runId, projectId, operation, key, device, state, dispatchedAt, attempts } = delivery;
  const { link, can, tenant } = useShell();
  const whose = tenant ? tenant.projectId === ALL_PROJECTS && projectId : tenantLabel(delivery);
  return (
    <tr>
      <td>
        {can('destinations.manage') ? (
          <a href={link(`/${path}/${runId}`, { projectId, stage: operation })}>{key}</a>
        ) : (
          key
        )}
        <small>{[whose, device.name ?? device.key].filter(Boolean).join(' · ')}</small>
      </td>
      <td>
        <Badge state={state} />
      </td>
      <td class="whole">
        {storyOf(delivery)}
        {attempts.length > 1 && <small>{counted(attempts.length, 'attempt')}</small>}
      </td>
      <td class="when">
        <Ago time={dispatchedAt} />
      </td>
    </tr>
  );
}
