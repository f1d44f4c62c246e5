import type { Tenant } from '../contract/identities.ts';
import { limitsRuns } from '../tenants/quotas.ts';
import type { Arrival, Candidate } from '../workflow/opening.ts';
import { hasExpired } from '../workflow/run.ts';
import type { EngineBackend } from './backend.ts';

/**
 * Lets a hand-off's runs open, or throws `quota_exceeded`. Runs that are open already are neither counted nor refused. Gives
 * what to call for one of its candidates that another request opened first.
 */
export async function admit(
  { quotas, usage, runs }: EngineBackend,
  tenant: Tenant,
  candidates: readonly Candidate[],
  { now, sentAt }: Arrival,
): Promise<(candidate: Candidate) => Promise<void>> {
  const { organisationId } = tenant;
  const [limits] = await Promise.all([quotas.recent(organisationId), usage.open(tenant, now)]);
  // A replay is the operator's own.
  const subject = limitsRuns(limits) ? candidates.filter(({ head }) => head.origin !== 'replay') : [];
  const stored = await runs.getAll(subject.map(({ head }) => head));
  const counted = subject.filter((_, index) => !stored[index] || hasExpired(stored[index], now));
  if (counted.length > 0) await quotas.take(organisationId, limits, counted.length, { now, sentAt });
  return async (candidate) => {
    if (limits.runsPerDay !== undefined && counted.includes(candidate)) await quotas.giveBack(organisationId, 1, now);
  };
}
