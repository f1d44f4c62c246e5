import { lazy } from '../platform/clients.ts';
import { type Directory, fileDestinationId } from './directory.ts';
import type { Listing } from './listing.ts';
import type { Destination } from './providers/index.ts';
import { createSender, type Sender, type SenderTools } from './sender.ts';

/** One sender for each destination, kept, with its connections, across invocations. */
export function createSenders(
  destinations: readonly Destination[],
  directory: Directory,
  tools: SenderTools,
): (listing: Listing) => Promise<Sender> {
  const senders = new Map(destinations.map((each) => [fileDestinationId(each.name), createSender(each, tools)]));
  const stored = lazy(async () => (await import('./stored-senders.ts')).createStoredSenders(directory, tools));
  return async ({ id, name, tenant }) => {
    if (tenant) return (await stored())(id);
    const sender = senders.get(id);
    if (!sender) throw new Error(`the configuration has no destination ${name}`);
    return sender;
  };
}
