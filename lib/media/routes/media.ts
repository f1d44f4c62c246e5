import type { Handler } from '../../api/router.ts';
import { requireProject } from '../../api/tenancy.ts';
import { InputError } from '../../contract/errors.ts';
import { type JsonObject, objectText } from '../../contract/json.ts';
import { RESPONSE_BUDGET, responseCost } from '../../contract/limits.ts';
import { markerView } from '../markers.ts';

/** What stages have stored for a recording. When that is more than one answer holds, `nextCursor` leads on. */
export const getMedia: Handler = async ({ media, documents }, call) => {
  const { request } = call;
  const tenant = requireProject(call);
  const key = request.query.get('key');
  if (!key) throw new InputError('invalid_query', "key is missing; add ?key= and the recording's key, percent-encoded");
  const cursor = request.query.get('cursor');
  let lastId = cursor ? Buffer.from(cursor, 'base64url').toString() : undefined;
  if (lastId !== undefined && !/^[a-z]{1,20}#\w{1,64}$/.test(lastId)) {
    throw new InputError('invalid_query', 'cursor is not valid; pass the nextCursor of the previous page unchanged');
  }

  const markers: JsonObject[] = [];
  const detections: string[] = [];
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
      else members.push([name, text]);
    }
  }
  markers.sort(
    (a, b) => Number(a.startTimestamp) - Number(b.startTimestamp) || String(a.name).localeCompare(String(b.name)),
  );
  members.push(['markers', JSON.stringify(markers)], ['detections', `[${detections.join(',')}]`]);
  if (full) members.push(['nextCursor', JSON.stringify(Buffer.from(lastId ?? '').toString('base64url'))]);
  return { status: 200, body: objectText(members) };
};
