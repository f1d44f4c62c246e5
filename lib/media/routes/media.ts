import { recordingIn } from '../../api/query.ts';
import type { Handler } from '../../api/router.ts';
import { requireProject } from '../../api/tenancy.ts';
import type { Artifact } from '../../contract/artifacts.ts';
import { decodeCursor, encodeCursor } from '../../contract/cursors.ts';
import { type JsonObject, objectText } from '../../contract/json.ts';
import { RESPONSE_BUDGET, responseCost } from '../../contract/limits.ts';
import { ARTIFACT_KIND } from '../artifacts.ts';
import { markerView } from '../markers.ts';

/** What stages have stored for a recording. When that is more than one answer holds, `nextCursor` leads on. */
export const getMedia: Handler = async ({ media, documents }, call) => {
  const { request } = call;
  const tenant = requireProject(call);
  const key = recordingIn(request);
  const cursor = request.query.get('cursor');
  let lastId = cursor ? decodeCursor(cursor, /^[a-z]{1,20}#\w{1,64}$/) : undefined;

  const markers: JsonObject[] = [];
  const detections: string[] = [];
  const artifacts: Artifact[] = [];
  const members: [string, string][] = [['key', JSON.stringify(key)]];
  let used = 0;
  let full = false;
  for (let more = true; more && !full; ) {
    const page = await media.read(tenant, key, lastId);
    more = page.more && page.entries.length > 0;
    for (const entry of page.entries) {
      const { id, document, mediaKeys = [] } = entry;
      const text = await documents.read(document);
      const cost = responseCost(text) + responseCost(JSON.stringify(mediaKeys));
      full = used > 0 && used + cost > RESPONSE_BUDGET;
      if (full) break;
      used += cost;
      lastId = id;
      const [kind, name = ''] = id.split('#');
      if (kind === 'marker') markers.push(markerView(text, entry));
      else if (kind === 'detection') detections.push(text);
      else if (kind === ARTIFACT_KIND) artifacts.push(JSON.parse(text));
      else members.push([name, text]);
    }
  }
  markers.sort(
    (a, b) => Number(a.startTimestamp) - Number(b.startTimestamp) || String(a.name).localeCompare(String(b.name)),
  );
  members.push(['markers', JSON.stringify(markers)], ['detections', `[${detections.join(',')}]`]);
  const nameOf = ({ operation, name, replay = '' }: Artifact): string => `${operation}/${name} ${replay}`;
  members.push(['artifacts', JSON.stringify(artifacts.sort((a, b) => nameOf(a).localeCompare(nameOf(b))))]);
  if (full) members.push(['nextCursor', JSON.stringify(encodeCursor(lastId ?? ''))]);
  return { status: 200, body: objectText(members) };
};
