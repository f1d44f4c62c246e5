import { randomUUID } from 'node:crypto';
import { InputError } from '../../contract/errors.ts';
import { parseHandOff } from '../../contract/hand-off.ts';
import { newNonce } from '../../contract/identities.ts';
import { LIMITS } from '../../contract/limits.ts';
import { quote } from '../../contract/text.ts';
import { openRun, triggeredBy } from '../../runs/open.ts';
import { wakeEngine } from '../../runs/wake.ts';
import { allOrFirstError } from '../../runtime/concurrency.ts';
import type { TokenRecord } from '../../store/tokens.ts';
import { isOpen } from '../../workflow/run.ts';
import { json } from './http.ts';
import type { Handler } from './router.ts';

/** Opens the runs here, so that they are readable at once. Only the engine sends their dispatches. */
export const startRuns: Handler = async (runtime, { request, token }) => {
  const handOff = parseHandOff(request.text(LIMITS.handOffBytes), { tenant: token.tenant });
  assertKeyAllowed(handOff.key, token);
  const now = Date.now();
  const launch = `request:${request.header('idempotency-key') || randomUUID()}`;
  const candidates = await triggeredBy(runtime, handOff, { launch, sentAt: now, now });
  const runs = await allOrFirstError(
    candidates.map(async (candidate) => {
      const run = await openRun(runtime, candidate, handOff, newNonce());
      if (run.key !== handOff.key || run.workflow.id !== candidate.workflow.id) {
        throw new InputError(
          'idempotency_key_reused',
          'this Idempotency-Key launched another recording or workflow; use a new one',
        );
      }
      const unsent = run.stages.some((stage) => isOpen(stage) && !stage.dispatch.sent);
      if (unsent) await wakeEngine(runtime, run, { resend: true });
      return { runId: run.runId, workflowId: run.workflow.id };
    }),
  );
  return json(202, { runs });
};

/** The key decides which recording a signed URL opens, so a token is confined to its own part of the bucket. */
function assertKeyAllowed(key: string, { keyPrefix }: TokenRecord): void {
  if (keyPrefix === undefined || !key.startsWith(keyPrefix)) {
    throw new InputError('key_not_allowed', `key must start with the token's key prefix, ${quote(keyPrefix ?? '')}`);
  }
  if (keyPrefix && key.split('/').includes('..')) {
    throw new InputError('key_not_allowed', 'key must not have a ".." segment');
  }
}
