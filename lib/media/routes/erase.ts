import { auditCall } from '../../api/audit.ts';
import { json } from '../../api/http.ts';
import { readQuery, recordingIn } from '../../api/query.ts';
import type { Handler } from '../../api/router.ts';
import { requireProject } from '../../api/tenancy.ts';
import { SECOND } from '../../contract/duration.ts';
import { beginErasure, erasePass } from '../../engine/erasure.ts';
import { placeOf } from '../entries.ts';

/** The sweeper does what is left by then. */
const FIRST_PASS = 15 * SECOND;

export const eraseMedia: Handler = async (runtime, call) => {
  const tenant = requireProject(call);
  // A parameter that is meant to narrow an erasure must not be ignored.
  readQuery(call.request, ['key']);
  const key = recordingIn(call.request);
  const extent = await beginErasure(runtime, placeOf(tenant, key));
  auditCall(call, { action: 'media.erased', ...tenant, subject: key });
  return json(202, { key, ...(await erasePass(runtime, extent, () => Date.now() < extent.at + FIRST_PASS)) });
};
