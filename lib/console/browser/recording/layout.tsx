import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { useShell } from '../frame/shell.ts';
import { useResource } from '../hooks/resource.ts';
import { Card } from '../ui/parts.tsx';
import { RecordingCard } from './card.tsx';
import { type Media, markersWithin, type Recording, readMedia, type Written } from './media.ts';
import { usePlayback } from './playback.ts';
import { Player } from './player.tsx';
import { timeDetection } from './tracks.ts';

const EVERYTHING = 'all';

interface Props {
  readonly recording: Recording;
  /** When it changes, more has been stored for the recording. */
  readonly revision?: number | string;
  /** Where to start, in seconds. */
  readonly startAt?: number;
  /** What goes beneath the player, and beneath the recording's card. */
  readonly children?: ComponentChildren;
  readonly aside?: ComponentChildren;
}

/** Two columns: the player, and beside it what is stored for the recording. Either may fail without the other. */
export function RecordingLayout({ recording, revision, startAt, children, aside }: Props): VNode {
  const { can } = useShell();
  const playback = usePlayback();
  const { duration } = playback;
  const whole = useResource<Media | undefined>(recording.key, async ({ get }) =>
    can('workflow-runs.read') ? readMedia(get, recording) : undefined,
  );
  const readAt = useRef(revision);
  useEffect(() => {
    if (readAt.current !== revision) void whole.reload();
    readAt.current = revision;
  }, [revision]);

  const blocks = [...(whole.value?.markers ?? []), ...(whole.value?.detections ?? [])];
  const replays = [...new Set(blocks.flatMap(({ replay }) => replay ?? []))];
  const [only, setOnly] = useState(EVERYTHING);
  const value = useMemo(() => {
    const isShown = ({ replay = '' }: Written): boolean => only === EVERYTHING || only === `:${replay}`;
    return (
      whole.value && {
        ...whole.value,
        markers: whole.value.markers.filter(isShown),
        detections: whole.value.detections.filter(isShown),
      }
    );
  }, [whole.value, only]);
  const media = { ...whole, value };

  const { detections, spans } = useMemo(
    () => ({
      detections: (media.value?.detections ?? []).map((each) =>
        timeDetection(each, duration, recording.recordingTimestamp),
      ),
      spans: markersWithin(media.value?.markers ?? [], recording, duration),
    }),
    [media.value, duration],
  );
  const shared = { recording, playback, detections, spans };
  return (
    <div class="columns">
      <div class="stack">
        {can('media.read') && (
          <Card title="Video">
            <Player {...shared} startAt={startAt} />
          </Card>
        )}
        {children}
      </div>
      <div class="stack">
        {can('workflow-runs.read') && (
          <RecordingCard {...shared} media={media}>
            {replays.length > 0 && (
              <label>
                Show
                <select onChange={({ currentTarget }) => setOnly(currentTarget.value)}>
                  <option value={EVERYTHING}>Live and replayed</option>
                  <option value=":">Live only</option>
                  {replays.map((label) => (
                    <option key={label} value={`:${label}`}>{`The replay ${label}`}</option>
                  ))}
                </select>
              </label>
            )}
          </RecordingCard>
        )}
        {aside}
      </div>
    </div>
  );
}
