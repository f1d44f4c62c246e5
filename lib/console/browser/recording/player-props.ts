import type { markersWithin, Recording } from './media.ts';
import type { Playback } from './playback.ts';
import type { TimedDetection } from './tracks.ts';

export interface PlayerProps {
  readonly recording: Recording;
  readonly playback: Playback;
  readonly detections: readonly TimedDetection[];
  readonly spans: ReturnType<typeof markersWithin>;
}
