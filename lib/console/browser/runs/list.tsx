import type { VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import type { ListedView } from '../../../runs/reasons.ts';
import { formatElapsed } from '../../../runs/words.ts';
import { RUN_STATES } from '../../../workflow/run.ts';
import { ALL_PROJECTS, type Shell, useShell } from '../frame/shell.ts';
import { usePaged } from '../hooks/paged.ts';
import { Button } from '../ui/button.tsx';
import { type Filter, Filters, useFilterValues } from '../ui/filters.tsx';
import type { Values } from '../ui/form.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Empty, Table, Title } from '../ui/parts.tsx';
import { Badge, wordFor } from '../ui/state.tsx';
import { Ago } from '../ui/time.tsx';

const REFRESH_MS = 10_000;
const AGES = { '': 'Any time', '1h': 'Last hour', '24h': 'Last day', '7d': 'Last week' };
const FILTERS: readonly Filter[] = [
  {
    name: 'state',
    label: 'State',
    options: { '': 'Any', ...Object.fromEntries(RUN_STATES.map((state) => [state, wordFor(state)])) },
  },
  { name: 'since', label: 'Started', options: AGES },
  { name: 'endedSince', label: 'Ended', options: AGES },
  { name: 'workflowId', label: 'Workflow', placeholder: 'Name or id' },
  { name: 'device', label: 'Device', placeholder: 'Its key or name' },
  { name: 'key', label: 'Recording', placeholder: 'Its whole key' },
];
const RUN_ID: Filter = { name: 'run', label: 'Run id', placeholder: 'Opens it' };

let lastList: { of: string; hash: string } | undefined;

/** Where "All runs" leads back to: the tenant's list, with the filters that were set. */
export function listAddress({ link }: Shell): string {
  return lastList?.of === link('/runs') ? lastList.hash : link('/runs');
}

export function RunList(): VNode {
  const { link, address } = useShell();
  const filter = useFilterValues([...FILTERS.map(({ name }) => name), 'limit']);
  const list = usePaged<ListedView>('workflows/runs', 'runs', filter, REFRESH_MS);
  useLayoutEffect(() => {
    lastList = { of: link('/runs'), hash: address.hash };
  });
  const addressOf = ({ run, ...chosen }: Values): string =>
    run ? link(`/runs/${run.toLowerCase().replace(/\W/g, '_')}`) : link('/runs', chosen);
  const none = Object.keys(filter).length > 0 ? 'No run matches these filters.' : 'There are no runs yet.';
  return (
    <div class="stack">
      <Title>Runs</Title>
      <Filters filters={[...FILTERS, RUN_ID]} submit="Show runs" addressOf={addressOf} refresh={list.reload} />
      <div class="card stack">
        <Loaded from={list} what="The runs">
          {({ items, nextCursor }) => (
            <>
              {items.length > 0 ? (
                <Table kind="runs" columns={['Run', 'State', 'Recording', 'Started', 'Took']}>
                  {items.map((run) => (
                    <Row key={run.runId} run={run} />
                  ))}
                </Table>
              ) : (
                <Empty>{nextCursor ? 'None of the newest runs matches.' : none}</Empty>
              )}
              {nextCursor && (
                <Button id="older" onPress={list.more}>
                  Show older runs
                </Button>
              )}
            </>
          )}
        </Loaded>
      </div>
    </div>
  );
}

function Row({ run }: { run: ListedView }): VNode {
  const { runId, workflow, tenant, state, key, device, startedAt, endedAt, reason, waitsFor } = run;
  const { link, tenant: chosen } = useShell();
  return (
    <tr>
      <td>
        <a href={link(`/runs/${runId}`, {}, tenant)}>{workflow.name}</a>
        <small>
          <code>{runId}</code>
        </small>
        {waitsFor && <small>{`Waits at ${waitsFor}`}</small>}
        {reason && <small class="reason">{reason}</small>}
      </td>
      <td>
        <Badge state={state} />
      </td>
      <td>
        {key}
        <small>
          {[chosen?.projectId === ALL_PROJECTS && tenant.projectId, device.deviceName ?? device.deviceKey]
            .filter(Boolean)
            .join(' · ')}
        </small>
      </td>
      <td class="when">
        <Ago time={startedAt} />
      </td>
      <td class="when roomy">{endedAt ? formatElapsed(Date.parse(endedAt) - Date.parse(startedAt)) : '–'}</td>
    </tr>
  );
}
