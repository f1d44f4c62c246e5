import type { SummaryView } from '../../../runs/view.ts';
import type { MediaView } from '../../../schemas/responses.ts';
import type { Box, Detection, Marker } from '../../../sdk/types.ts';
import type { Api } from '../api.ts';

/** All but the key come from a run on it, and those can have expired. */
export type Recording = Pick<SummaryView, 'key'> &
  Partial<Pick<SummaryView, 'tenant' | 'device' | 'recordingTimestamp'>>;

export interface Written {
  runId?: string;
  operation?: string;
  /** The label of the replay that stored it. */
  replay?: string;
}

export type StoredMarker = Marker & Written & { deviceId?: string; mediaKeys?: string[] };
/** The corners are fractions of the frame. */
export type StoredBox = Extract<Box, { x1: number }>;
export type StoredTrack = Omit<Detection['tracks'][number], 'boxes'> & { boxes: StoredBox[] };
export type StoredDetection = Omit<Detection, 'tracks'> & Written & { tracks: StoredTrack[] };

/** What the stages of all its runs have stored for a recording. */
export interface Media extends Omit<MediaView, 'markers' | 'detections'> {
  markers: StoredMarker[];
  detections: StoredDetection[];
}

export async function readMedia(get: Api, { key, tenant }: Recording): Promise<Media> {
  let media: Media = { key, markers: [], detections: [], artifacts: [] };
  do {
    const page = await get<Media>('media', { query: { key, cursor: media.nextCursor }, ...(tenant && { tenant }) });
    const [markers, detections] = [media.markers.concat(page.markers), media.detections.concat(page.detections)];
    const artifacts = media.artifacts.concat(page.artifacts);
    media = { ...media, ...page, markers, detections, artifacts, nextCursor: page.nextCursor };
  } while (media.nextCursor);
  media.markers.sort((a, b) => Number(a.startTimestamp) - Number(b.startTimestamp));
  return media;
}

/** When a marker starts and ends, in seconds from `origin`. */
export function spanOf(
  { startTimestamp, endTimestamp = startTimestamp }: Marker,
  origin = 0,
): { from: number; to: number } {
  return { from: Number(startTimestamp) - origin, to: Number(endTimestamp) - origin };
}

/** The markers that touch a recording of `duration` seconds, with their spans cut to it. */
export function markersWithin(
  markers: readonly StoredMarker[],
  { recordingTimestamp }: Recording,
  duration: number,
): Map<StoredMarker, { from: number; to: number }> {
  const spans = recordingTimestamp === undefined || duration === 0 ? [] : markers;
  return new Map(
    spans.flatMap((marker) => {
      const { from, to } = spanOf(marker, recordingTimestamp);
      return to < 0 || from > duration
        ? []
        : [[marker, { from: Math.max(0, from), to: Math.min(duration, to) }] as const];
    }),
  );
}
