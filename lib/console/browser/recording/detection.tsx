import type { VNode } from 'preact';
import { Json } from '../ui/json.tsx';
import { counted, Some } from '../ui/parts.tsx';
import { SeekButton, Writer } from './marker.tsx';
import { colourOf } from './overlay.tsx';
import type { Playback } from './playback.ts';
import { ASSUMED_FPS, captionOf, type TimedDetection } from './tracks.ts';

export function DetectionDetails({
  timed: { detection, tracks, isGuessed },
  playback,
}: {
  timed: TimedDetection;
  playback: Playback;
}): VNode {
  const { name, version, runId } = detection.source;
  const { duration } = playback;
  return (
    <div class="detection stack">
      <p>
        <strong>{[name || runId, version].filter(Boolean).join(' ')}</strong>
        <span class="muted small">{` · ${detection.task === 'pose' ? 'pose, ' : ''}${counted(tracks.length, 'track')}`}</span>
      </p>
      <Writer {...detection} />
      {isGuessed && duration > 0 && (
        <p class="muted small">{`It gives no frame rate, so its boxes are placed at ${ASSUMED_FPS} frames a second.`}</p>
      )}
      <Some of={tracks} step={12} noun="tracks">
        {(shown) => (
          <ul>
            {shown.map(({ track, times: [first = 0], frameLength }, index) => (
              <li key={track.id} class="actions">
                <span class="swatch" style={{ '--colour': colourOf(index) }} />
                <span class="grow">
                  {captionOf(track)}
                  <span class="muted small">{` · id ${track.id} · ${counted(track.boxes.length, 'box', 'boxes')}`}</span>
                </span>
                {duration > 0 && first >= 0 && first <= duration && (
                  <SeekButton
                    name={captionOf(track)}
                    at={Math.round(first / frameLength) * frameLength}
                    playback={playback}
                  />
                )}
              </li>
            ))}
          </ul>
        )}
      </Some>
      <Json title="As stored" value={detection} folded />
    </div>
  );
}
