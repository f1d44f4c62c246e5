import type { VNode } from 'preact';
import { type Playback, useFrameTime } from './playback.ts';
import { boxAt, captionOf, type TimedDetection } from './tracks.ts';

/** More would hide the picture, and slow it. */
const MAX_BOXES = 100;
const COLOURS = 6;

export function colourOf(trackIndex: number): string {
  return `var(--track-${trackIndex % COLOURS})`;
}

const percent = (fraction: number): string => `${fraction * 100}%`;

/** The boxes of the frame on the screen. The list of tracks says the same to a screen reader. */
export function Overlay({
  playback,
  detections,
}: {
  playback: Playback;
  detections: readonly TimedDetection[];
}): VNode {
  const time = useFrameTime(playback);
  const present = detections.flatMap(({ tracks }) =>
    tracks.flatMap((timed, index) => {
      const box = boxAt(timed, time);
      return box ? [{ box, track: timed.track, index }] : [];
    }),
  );
  return (
    <div class="overlay" aria-hidden="true">
      {present.slice(0, MAX_BOXES).map(({ box, track, index }) => (
        <div
          class={`box ${box.y1 < 0.1 ? 'at-top' : ''} ${box.x1 > 0.7 ? 'at-right' : ''}`}
          style={{
            left: percent(box.x1),
            top: percent(box.y1),
            width: percent(box.x2 - box.x1),
            height: percent(box.y2 - box.y1),
            '--colour': colourOf(index),
          }}
        >
          <span>{captionOf(track, box)}</span>
        </div>
      ))}
      {present.length > MAX_BOXES && <p>{`${MAX_BOXES} of ${present.length.toLocaleString()} boxes`}</p>}
    </div>
  );
}
