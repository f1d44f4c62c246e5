import type { VNode } from 'preact';
import { formatDuration } from '../../../contract/duration.ts';
import type { Marker } from '../../../sdk/types.ts';
import { useShell } from '../frame/shell.ts';
import { Json } from '../ui/json.tsx';
import { Facts } from '../ui/parts.tsx';
import { formatOffset, formatTime } from '../ui/time.tsx';
import { type StoredMarker, spanOf, type Written } from './media.ts';
import type { Playback } from './playback.ts';

export function namesOf(list: readonly (string | { name: string })[] = []): string {
  return list.map((each) => (typeof each === 'string' ? each : each.name)).join(', ');
}

export function whenOf(marker: Marker): string {
  const { from, to } = spanOf(marker);
  return formatTime(from * 1000) + (to > from ? ` · ${formatDuration((to - from) * 1000)}` : '');
}

export function SeekButton({ name, at, playback }: { name: string; at: number; playback: Playback }): VNode {
  return (
    <button
      type="button"
      class="quiet seek"
      aria-label={`Go to ${name}, ${formatOffset(at)}`}
      onClick={() => playback.seek(at)}
    >
      {formatOffset(at)}
    </button>
  );
}

/** Which run stored a block, and whether that was a replay. */
export function Writer({ replay, runId, operation }: Written): VNode | null {
  const { link } = useShell();
  if (!replay && !runId) return null;
  return (
    <p class="muted small">
      {replay ? `From the replay ${replay}` : 'Live'}
      {runId && (
        <>
          {', by '}
          <a href={link(`/runs/${runId}`)}>{operation ?? 'its run'}</a>
        </>
      )}
    </p>
  );
}

/** `at` is its place in the video, if it has one. */
export function MarkerDetails({
  marker,
  at,
  playback,
}: {
  marker: StoredMarker;
  at?: number;
  playback: Playback;
}): VNode {
  const { name, description, categories, tags, events = [], detections = [], metadata } = marker;
  return (
    <li>
      <div class="actions">
        <strong class="grow">{name}</strong>
        {at !== undefined && <SeekButton name={name} at={at} playback={playback} />}
      </div>
      <p class="muted small">{whenOf(marker)}</p>
      <Writer {...marker} />
      {description && <p>{description}</p>}
      <Facts
        rows={{
          Categories: namesOf(categories),
          Tags: namesOf(tags),
          Events: events.length > 0 && <ul>{events.map(eventOf)}</ul>,
          Tracks: detections.map(({ runId, trackId }) => [trackId, runId].filter(Boolean).join(' of ')).join(', '),
          Site: marker.siteId,
          Group: marker.groupId,
        }}
      />
      {metadata && <Json title="Metadata" value={metadata} folded />}
    </li>
  );
}

function eventOf({
  name = '',
  description,
  startTimestamp,
  endTimestamp,
  duration,
  tags,
}: NonNullable<Marker['events']>[number]): VNode {
  const end = endTimestamp || Number(startTimestamp) + Number(duration ?? 0);
  const when = startTimestamp ? whenOf({ name, startTimestamp, endTimestamp: end }) : duration && `${duration}s`;
  return (
    <li>
      {[name, description].filter(Boolean).join(': ')}
      <p class="muted small">{[when, namesOf(tags)].filter(Boolean).join(' · ')}</p>
    </li>
  );
}
