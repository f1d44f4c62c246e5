import { LRUCache } from 'lru-cache';
import { StageFailure } from '../contract/errors.ts';
import { member } from '../contract/json.ts';
import type { Directory } from './directory.ts';
import { type Definition, UNREADABLE, unseal } from './sealing.ts';
import { createSender, type Sender, type SenderTools } from './sender.ts';
import type { StoredDestination } from './stored.ts';

/** Each may hold connections and a TLS context, and Lambda allows a function 1,024 open files. */
const MAX_SENDERS = 100;

/** The senders of the stored destinations that were used last. One is replaced when its destination changes. */
export function createStoredSenders(directory: Directory, tools: SenderTools): (id: string) => Promise<Sender> {
  const senders = new LRUCache<string, { sealed: string; sender: Sender }>({
    max: MAX_SENDERS,
    dispose: ({ sender }) => void sender.close(),
  });
  return async (id) => {
    const stored = await directory.stored(id);
    if (!stored) {
      senders.delete(id);
      throw new StageFailure('no_destination', 'its destination was deleted; set one, and retry the stage');
    }
    const kept = (): Sender | undefined => {
      const entry = senders.get(id);
      return entry?.sealed === stored.sealed ? entry.sender : undefined;
    };
    const opened = kept() ?? (await openSender(stored, tools));
    // Another delivery of the batch may have made one while this one decrypted.
    const sender = kept() ?? opened;
    if (!kept()) senders.set(id, { sealed: stored.sealed, sender });
    return sender;
  };
}

/** A sender of its own. `maxTimeoutMs` shortens the destination's timeout. */
export async function openSender(
  { listing, sealed }: StoredDestination,
  tools: SenderTools,
  maxTimeoutMs = Number.POSITIVE_INFINITY,
): Promise<Sender> {
  const definition = await unseal(tools.destinationKey, { tenant: listing.tenant, operation: listing.name }, sealed);
  if (!definition) throw new StageFailure('no_destination', `its destination cannot be used: ${UNREADABLE}`);
  const timeoutMs = Math.min(definition.destination.timeoutMs, maxTimeoutMs);
  const sender = createSender(
    { ...definition.destination, timeoutMs, allowPrivateNetwork: false },
    { ...tools, secret: async (name) => secretIn(definition, name) },
    listing.tenant,
  );
  return closingWhenIdle({
    ...sender,
    async deliver(delivery) {
      const receipt = await sender.deliver(delivery);
      return 'error' in receipt ? { ...receipt, error: inTenantsTerms(receipt.error) } : receipt;
    },
  });
}

function secretIn({ given, sources, retired }: Definition, name: string): string | undefined {
  const value = sources[name]?.reduce<unknown>(member, given) as string | undefined;
  if (name !== 'signingSecret') return value;
  return [value, ...retired.filter(({ until }) => until > Date.now()).map(({ secret }) => secret)].join(' ');
}

/** A tenant has no `…FromEnv` keys, cannot lift the address guard, and must not learn what private names resolve to. */
function inTenantsTerms(error: string): string {
  return error
    .replaceAll('FromEnv', '')
    .replace(/ resolves to \S+, which is not a public/, ' is not a public')
    .replace(/; set allowPrivateNetwork .*/, '');
}

/** The cache may drop a sender that a delivery is using, or is about to use. */
function closingWhenIdle(sender: Sender): Sender {
  let underWay = 0;
  let closed = false;
  const closeIfIdle = async (): Promise<void> => (closed && underWay === 0 ? sender.close() : undefined);
  return {
    deliver(delivery) {
      underWay++;
      return sender.deliver(delivery).finally(() => {
        underWay--;
        void closeIfIdle();
      });
    },
    close() {
      closed = true;
      return closeIfIdle();
    },
  };
}
