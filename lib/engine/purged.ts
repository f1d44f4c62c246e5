import { SECOND } from '../contract/duration.ts';
import { type HandOff, parseHandOff } from '../contract/hand-off.ts';
import type { Tenant } from '../contract/identities.ts';
import { parseMessage } from '../contract/messages.ts';
import type { Received } from '../platform/batch.ts';
import { recordingKey } from '../runs/item.ts';
import { PURGE_CHECK_AGE } from '../tenants/purges.ts';
import type { EngineBackend } from './backend.ts';

const MAX_AGE = SECOND;

/** Without `handOff`, the message is of the workflows queue, and says itself what it is about. */
export type PurgeFilter = (received: Received, handOff?: HandOff) => Promise<boolean>;

/**
 * Tells a message that was queued before its tenant was purged or its recording erased: a hand-off would open a run
 * again, and a reply would leave the run's data among the dead letters. While the queue keeps up, this makes no call.
 */
export function createPurgeFilter({ purges, log }: EngineBackend): PurgeFilter {
  let latest = { readAt: 0, at: Promise.resolve(0) };
  return async ({ id, body, sentAt }, given) => {
    const now = Date.now();
    if (now - sentAt < PURGE_CHECK_AGE) return false;
    if (now - latest.readAt >= MAX_AGE) latest = { readAt: now, at: purges.lastOf({}) };
    if ((await latest.at) < sentAt) return false;

    const about = given ? subjectOf(given) : subjectIn(body);
    const purged = about !== undefined && (await purges.covering(...about)) >= sentAt;
    if (purged) log.info('message from before a purge or an erasure dropped', { messageId: id });
    return purged;
  };
}

function subjectOf({ tenant, key }: HandOff): [Tenant, string] {
  return [tenant, recordingKey(tenant, key)];
}

function subjectIn(body: string): [Tenant, string] | undefined {
  const message = parseMessage(body);
  if (message.kind === 'handOff') return subjectOf(parseHandOff(body, { parsed: message.body }));
  return message.kind === 'stage' ? [message.tenant, message.runId] : undefined;
}
