import type { VNode } from 'preact';
import type { RunPageView } from '../../../schemas/responses.ts';
import { useShell } from '../frame/shell.ts';
import { usePaged } from '../hooks/paged.ts';
import { useResource } from '../hooks/resource.ts';
import { Button } from '../ui/button.tsx';
import { boundsOf, type Filter, Filters, useFilterValues } from '../ui/filters.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { counted, Empty, Table, Title } from '../ui/parts.tsx';
import { namesOf, whenOf } from './marker.tsx';
import type { StoredMarker } from './media.ts';

const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const FILTERS: readonly Filter[] = [
  { name: 'device', label: 'Device', placeholder: 'Its key or name' },
  { name: 'name', label: 'Name', placeholder: 'Its whole name' },
  { name: 'day', label: 'Day', type: 'date' },
  { name: 'from', label: `From (${ZONE})`, isTime: true },
  { name: 'to', label: `Before (${ZONE})`, isTime: true },
];

export function MarkerSearch(): VNode {
  const { link } = useShell();
  const filter = useFilterValues([...FILTERS.map(({ name }) => name), 'limit']);
  const { day, device: typed, ...others } = filter;
  const [from = others.from, to = others.to] = boundsOf(day);
  // A marker knows only its device's key. A run also knows the name that people see.
  const { value: device = typed } = useResource<string | undefined>(typed ?? '', async ({ get }) => {
    const { runs = [] } = typed
      ? await get<RunPageView>('workflows/runs', { query: { device: typed, limit: '1' } })
      : {};
    return runs[0]?.device.deviceKey;
  });
  const list = usePaged<StoredMarker>('markers', 'markers', { ...others, device, from, to });
  const isReversed = from !== undefined && to !== undefined && Date.parse(from) >= Date.parse(to);
  const unmatched = isReversed
    ? '“From” is not earlier than “Before”, so nothing lies between them.'
    : 'No marker matches these filters.';
  const none = Object.keys(filter).length > 0 ? unmatched : 'No stage has stored a marker yet.';
  return (
    <div class="stack">
      <Title>Markers</Title>
      <Filters
        filters={FILTERS}
        submit="Show markers"
        addressOf={(chosen) => link('/markers', chosen)}
        refresh={list.reload}
      />
      <div class="card stack">
        <Loaded from={list} what="The markers">
          {({ items, nextCursor }) => (
            <>
              {items.length > 0 ? (
                <Table kind="found" columns={['Marker', 'Device', 'When', 'Recording', 'Stored by']}>
                  {items.map((marker) => (
                    <Row marker={marker} />
                  ))}
                </Table>
              ) : (
                <Empty>{nextCursor ? 'None of the earliest markers matches.' : none}</Empty>
              )}
              {nextCursor && <Button onPress={list.more}>Show later markers</Button>}
            </>
          )}
        </Loaded>
      </div>
    </div>
  );
}

function Row({ marker }: { marker: StoredMarker }): VNode {
  const {
    name,
    description,
    categories = [],
    tags = [],
    deviceId,
    startTimestamp,
    mediaKeys = [],
    runId,
    operation,
  } = marker;
  const { link } = useShell();
  const keys = new URLSearchParams(mediaKeys.map((key) => ['key', key]));
  return (
    <tr>
      <td>
        <a href={`${link('/recording', { at: String(startTimestamp) })}&${keys}`}>{name}</a>
        <small>
          {[marker.replay && `From the replay ${marker.replay}`, description, namesOf([...categories, ...tags])]
            .filter(Boolean)
            .join(' · ')}
        </small>
      </td>
      <td>{deviceId || '–'}</td>
      <td class="when whole">{whenOf(marker)}</td>
      <td class="roomy">
        {mediaKeys[0]}
        {mediaKeys.length > 1 && <small>{`and ${counted(mediaKeys.length - 1, 'other')}`}</small>}
      </td>
      <td class="roomy">
        {runId && (
          <a class="plain" href={link(`/runs/${runId}`)}>
            {operation}
          </a>
        )}
      </td>
    </tr>
  );
}
