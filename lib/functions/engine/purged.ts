import { SECOND } from '../../contract/duration.ts';
import { parseHandOff } from '../../contract/hand-off.ts';
import type { Tenant } from '../../contract/identities.ts';
import { parseMessage } from '../../contract/messages.ts';
import type { Received } from '../../platform/batch.ts';
import { PURGE_CHECK_AGE } from '../../tenants/purges.ts';
import type { Runtime } from '../runtime.ts';

const MAX_AGE = SECOND;

/** Without `tenant`, the message is of the workflows queue, and names its own. */
export type PurgeFilter = (received: Received, tenant?: Tenant) => Promise<boolean>;

/**
 * Tells a message that was queued before its tenant was purged: a hand-off would open a run again, and a reply would
 * leave the run's data among the dead letters. While the queue keeps up, this makes no call.
 */
export function createPurgeFilter({ purges, log }: Runtime): PurgeFilter {
  let latest = { readAt: 0, at: Promise.resolve(0) };
  return async ({ id, body, sentAt }, given) => {
    const now = Date.now();
    if (now - sentAt < PURGE_CHECK_AGE) return false;
    if (now - latest.readAt >= MAX_AGE) latest = { readAt: now, at: purges.lastOf({}) };
    if ((await latest.at) < sentAt) return false;

    const tenant = given ?? tenantIn(body);
    if (!tenant) return false;
    const times = await Promise.all([tenant, { organisationId: tenant.organisationId }].map(purges.lastOf));
    const purged = Math.max(...times) >= sentAt;
    if (purged) log.info('message of a purged tenant dropped', { messageId: id });
    return purged;
  };
}

function tenantIn(body: string): Tenant | undefined {
  const message = parseMessage(body);
  if (message.kind === 'handOff') return parseHandOff(body, { parsed: message.body }).tenant;
  return message.kind === 'stage' ? message.tenant : undefined;
}
