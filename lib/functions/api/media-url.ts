import { json } from '../../api/http.ts';
import type { Handler } from '../../api/router.ts';
import { requireProject } from '../../api/tenancy.ts';
import { MINUTE } from '../../contract/duration.ts';
import { InputError, Refusal } from '../../contract/errors.ts';

const SIGNED_URL_TTL = 15 * MINUTE;

/** The bucket is shared, so a run on a recording is what shows that it is the tenant's. */
export const getMediaUrl: Handler = async ({ runIndex, objects, mediaBucket }, call) => {
  const key = call.request.query.get('key');
  if (!key) throw new InputError('invalid_query', "key is missing; add ?key= and the recording's key, percent-encoded");
  const { runs } = await runIndex.list(requireProject(call), { key }, { limit: 1 });
  if (runs.length === 0) throw new Refusal('recording_not_found', 'the tenant has no run on a recording with this key');
  return json(200, { signedUrl: await objects.presign(mediaBucket, key, SIGNED_URL_TTL) });
};
