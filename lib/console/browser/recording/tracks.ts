import type { StoredBox, StoredDetection, StoredTrack } from './media.ts';

// Which boxes belong on the frame at a given time. All times are seconds from the start of the recording.

export const ASSUMED_FPS = 25;
/** No offset in a recording is this large, so such a `timestampMs` is Unix time. */
const UNIX_MS = 1e11;
const LONGEST_GLIDE = 2;

export interface TimedTrack {
  readonly track: StoredTrack;
  /** Of each box. */
  readonly times: readonly number[];
  readonly frameLength: number;
  /** A detector may look at every nth frame. Across such a gap a box glides; across a longer one its object was gone. */
  readonly glide: number;
}

export interface TimedDetection {
  readonly detection: StoredDetection;
  readonly tracks: readonly TimedTrack[];
  /** It says neither when its boxes are, nor how fast its frames go. */
  readonly isGuessed: boolean;
}

export function timeDetection(detection: StoredDetection, duration: number, recordingTimestamp = 0): TimedDetection {
  const { fps: stated, frameCount } = detection.media ?? {};
  const known = [Number(stated), Number(frameCount) / duration].find((rate) => rate > 0 && Number.isFinite(rate));
  const fps = known ?? ASSUMED_FPS;
  // A writer without the field may send zero, which is right for the first frame only.
  const timeOf = ({ timestampMs, frame }: StoredBox): number => {
    const stamp = Number(timestampMs ?? 0);
    return stamp > 0 ? stamp / 1000 - (stamp > UNIX_MS ? recordingTimestamp : 0) : Number(frame) / fps;
  };
  const tracks = detection.tracks.map((track) => {
    const times = track.boxes.map(timeOf);
    const gaps = times.slice(1).map((time, index) => time - (times[index] ?? 0));
    const usualGap = gaps.sort((a, b) => a - b)[(gaps.length - 1) >> 1] ?? 0;
    return { track, times, frameLength: 1 / fps, glide: Math.min(LONGEST_GLIDE, 2.5 * usualGap) };
  });
  const isUnstamped = ({ timestampMs, frame }: StoredBox): boolean => !timestampMs && frame > 0;
  return { detection, tracks, isGuessed: !known && detection.tracks.some(({ boxes }) => boxes.some(isUnstamped)) };
}

export function boxAt(
  { track: { boxes }, times, frameLength, glide }: TimedTrack,
  time: number,
): StoredBox | undefined {
  const next = firstAfter(times, time + frameLength / 2);
  const [box, at] = [boxes[next - 1], times[next - 1]];
  if (!box || at === undefined) return undefined;
  if (time - at <= frameLength / 2) return box;
  const [later, laterAt] = [boxes[next], times[next]];
  if (!later || laterAt === undefined || laterAt - at > glide) return undefined;
  const between = (edge: 'x1' | 'y1' | 'x2' | 'y2'): number =>
    box[edge] + ((later[edge] - box[edge]) * (time - at)) / (laterAt - at);
  return { ...box, x1: between('x1'), y1: between('y1'), x2: between('x2'), y2: between('y2') };
}

function firstAfter(sorted: readonly number[], limit: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] ?? 0) < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Such as `person 93%`. What a box says overrides its track. */
export function captionOf(track: StoredTrack, box?: StoredBox): string {
  const name = box?.label || track.label || track.boxes[0]?.label || `track ${track.id}`;
  const confidence = Number(box?.confidence || track.confidence);
  return confidence > 0 ? `${name} ${Math.round(confidence > 1 ? confidence : confidence * 100)}%` : name;
}
