import type { ComponentChildren, VNode } from 'preact';
import type { Resource } from '../hooks/resource.ts';
import { Loaded } from '../ui/loaded.tsx';
import { Card, Facts, Some } from '../ui/parts.tsx';
import { formatTime } from '../ui/time.tsx';
import { Artifacts } from './artifacts.tsx';
import { DetectionDetails } from './detection.tsx';
import { MarkerDetails } from './marker.tsx';
import type { Media } from './media.ts';
import type { PlayerProps } from './player-props.ts';

/** The recording, with what the stages of all its runs have stored for it. */
export function RecordingCard({
  recording,
  media,
  playback,
  detections,
  spans,
  children,
}: PlayerProps & { media: Resource<Media | undefined>; children?: ComponentChildren }): VNode {
  const { key, device, recordingTimestamp } = recording;
  const { star, description, tagNames, eventNames, markerNames, markers = [], artifacts = [] } = media.value ?? {};
  const listed = (names?: string[]): string | undefined => names && (names.join(', ') || 'None');
  return (
    <Card title="Recording">
      <Facts
        rows={{
          Key: key,
          Device: device?.deviceName ?? device?.deviceKey,
          Recorded: recordingTimestamp !== undefined && formatTime(recordingTimestamp * 1000),
          Starred: star !== undefined && (star ? 'Yes' : 'No'),
          Description: description,
          Tags: listed(tagNames),
          Events: listed(eventNames),
          'Marker names': listed(markerNames),
        }}
      />
      {children}
      <Loaded from={media} what="Its markers and detections">
        {() => (
          <>
            <h3>Markers{markers.length > 0 && <span class="count">{markers.length}</span>}</h3>
            {markers.length === 0 && <p class="muted">None.</p>}
            <Some of={markers} step={50} noun="markers">
              {(shown) =>
                shown.length > 0 && (
                  <ul class="markers">
                    {shown.map((marker) => (
                      <MarkerDetails
                        key={`${marker.deviceId} ${marker.startTimestamp} ${marker.name} ${marker.replay}`}
                        marker={marker}
                        at={spans.get(marker)?.from}
                        playback={playback}
                      />
                    ))}
                  </ul>
                )
              }
            </Some>
            {artifacts.length > 0 && <Artifacts recording={recording} artifacts={artifacts} />}
            {detections.length > 0 && <h3>Detections</h3>}
            <Some of={detections} step={10} noun="detections">
              {(shown) =>
                shown.map((timed) => (
                  <DetectionDetails
                    key={`${timed.detection.source.runId} ${timed.detection.replay}`}
                    timed={timed}
                    playback={playback}
                  />
                ))
              }
            </Some>
          </>
        )}
      </Loaded>
    </Card>
  );
}
