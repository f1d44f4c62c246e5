import { auditCall } from '../../api/audit.ts';
import { json } from '../../api/http.ts';
import { recordingIn } from '../../api/query.ts';
import type { Handler } from '../../api/router.ts';
import { requireProject } from '../../api/tenancy.ts';
import { describeReference, parseReference, REFERENCE_FORM } from '../../contract/artifacts.ts';
import { MINUTE } from '../../contract/duration.ts';
import { InputError, Refusal } from '../../contract/errors.ts';
import { MAX_PAGE_SIZE } from '../../runs/filter.ts';
import { allowsOperation, outOfReach, reaches } from '../../tenants/reach.ts';

const SIGNED_URL_TTL = 15 * MINUTE;

/** The bucket is shared, so a run on a recording, or a block that a run left, is what shows that it is the tenant's. */
export const getMediaUrl: Handler = async (runtime, call) => {
  if (call.request.query.has('artifact')) return getArtifactUrl(runtime, call);
  const { config, runs, runIndex, media, objects, mediaBucket } = runtime;
  const key = recordingIn(call.request);
  const [tenant, { token }] = [requireProject(call), call];
  const listed = (await runIndex.list(tenant, { key }, { limit: token.operations ? MAX_PAGE_SIZE : 1 })).runs;
  if (listed.length === 0 && !(await media.about(tenant, key))) {
    throw new Refusal('recording_not_found', 'the tenant has neither a run nor a block on a recording with this key');
  }
  if (token.operations) {
    const isOwn = (await runs.getAll(listed)).some((run) =>
      run?.stages.some((stage) => 'dispatch' in stage && reaches(config, token, run, stage.operation)),
    );
    if (!isOwn) throw new Refusal('operation_not_allowed', "none of the token's operations has run on this recording");
  }
  auditCall(call, { action: 'media.urlSigned', ...tenant, subject: key });
  return json(200, { signedUrl: await objects.presign(mediaBucket, key, SIGNED_URL_TTL) });
};

const getArtifactUrl: Handler = async ({ artifacts }, call) => {
  const { request, token } = call;
  const [tenant, key] = [requireProject(call), recordingIn(request)];
  const artifact = parseReference(request.query.get('artifact') ?? '');
  if (!artifact) throw new InputError('invalid_query', `artifact ${REFERENCE_FORM}`);
  if (!allowsOperation(token, artifact.operation)) throw outOfReach(token, artifact.operation);
  const replay = request.query.get('replay') || undefined;
  const signedUrl = await artifacts.signedUrl({ tenant, key }, { ...artifact, replay }, SIGNED_URL_TTL);
  if (!signedUrl) {
    throw new Refusal(
      'artifact_not_found',
      `the recording has no artifact ${describeReference(artifact)}; GET /media lists them`,
    );
  }
  auditCall(call, {
    action: 'media.urlSigned',
    ...tenant,
    subject: key,
    detail: `${artifact.operation}/${artifact.name}`,
  });
  return json(200, { signedUrl });
};
