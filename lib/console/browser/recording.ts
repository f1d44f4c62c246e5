import type { RunView } from '../../runs/view.ts';
import type { MediaView } from '../../schemas/responses.ts';
import type { Detection, Marker } from '../../sdk/types.ts';
import { h } from './dom.ts';
import { card, facts, formatTime } from './parts.ts';

/** The recording, with what the stages of all its runs have stored for it. */
export function recordingCard({ key, device, recordingTimestamp }: RunView, media: MediaView): HTMLElement {
  const markers = media.markers as unknown as Marker[];
  const detections = (media.detections as unknown as Detection[]).map(({ source, tracks }) =>
    h('li', {}, `${source.name ?? source.runId}: ${tracks.length} ${tracks.length === 1 ? 'track' : 'tracks'}`),
  );
  return card(
    'Recording',
    h(
      'div',
      { class: 'stack' },
      facts({
        Key: key,
        Device: device.deviceName ?? device.deviceKey,
        Recorded: formatTime(recordingTimestamp * 1000),
        Starred: media.star && 'Yes',
        Description: media.description,
        Tags: media.tagNames?.join(', '),
        Events: media.eventNames?.join(', '),
        Detections: detections.length > 0 && h('ul', {}, detections),
      }),
      h('h3', {}, 'Markers'),
      markers.length > 0 ? h('ul', { class: 'markers' }, markers.map(markerOf)) : h('p', { class: 'muted' }, 'None.'),
      media.nextCursor &&
        h('p', { class: 'muted' }, 'This recording has more blocks than fit here; the API has them all.'),
    ),
  );
}

function markerOf({ name, startTimestamp, endTimestamp = startTimestamp, description }: Marker): HTMLElement {
  const length = endTimestamp - startTimestamp;
  return h(
    'li',
    {},
    h('strong', {}, name),
    h('p', { class: 'muted' }, formatTime(startTimestamp * 1000), length > 0 && ` · ${length}s`),
    description && h('p', {}, description),
  );
}
