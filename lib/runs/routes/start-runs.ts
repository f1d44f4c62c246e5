import { randomUUID } from 'node:crypto';
import { json } from '../../api/http.ts';
import type { Handler } from '../../api/router.ts';
import { requireProject } from '../../api/tenancy.ts';
import { Refusal } from '../../contract/errors.ts';
import { parseHandOff } from '../../contract/hand-off.ts';
import { LIMITS } from '../../contract/limits.ts';
import { quote } from '../../contract/text.ts';
import { traceIdIn } from '../../destinations/traceparent.ts';
import { openRuns } from '../../engine/open.ts';
import { effectivePrefix } from '../../tenants/reach.ts';
import type { TokenRecord } from '../../tenants/token-store.ts';
import { requestLaunch } from '../../workflow/opening.ts';

/** Opens the runs here, so that they are readable at once. Only the engine sends their dispatches. */
export const startRuns: Handler = async (runtime, call) => {
  const { request, token } = call;
  const given = parseHandOff(request.text(LIMITS.handOffBytes), { tenant: requireProject(call) });
  const handOff = { ...given, traceId: given.traceId ?? traceIdIn(request.header('traceparent')) };
  assertKeyAllowed(handOff.key, token);
  const now = Date.now();
  const launch = requestLaunch(request.header('idempotency-key') || randomUUID());
  const runs = await openRuns(runtime, handOff, { launch, sentAt: now, now }, (run, { candidate }) => {
    if (run.key === handOff.key && run.workflow.id === candidate.workflow.id) {
      return { runId: run.runId, workflowId: run.workflow.id };
    }
    throw new Refusal(
      'idempotency_key_reused',
      'this Idempotency-Key launched another recording or workflow; use a new one',
    );
  });
  return json(202, { runs });
};

/** The key decides which recording a signed URL opens, so a token is confined to its own part of the bucket. */
function assertKeyAllowed(key: string, token: TokenRecord): void {
  const keyPrefix = token.keyPrefix && effectivePrefix(token.keyPrefix);
  if (keyPrefix === undefined || !key.startsWith(keyPrefix)) {
    throw new Refusal('key_not_allowed', `key must start with the token's key prefix, ${quote(keyPrefix ?? '')}`);
  }
  if (keyPrefix && key.split('/').includes('..')) {
    throw new Refusal('key_not_allowed', 'key must not have a ".." segment');
  }
}
