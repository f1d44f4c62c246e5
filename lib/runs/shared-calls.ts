import DataLoader from 'dataloader';
import type { RunAddress } from '../contract/messages.ts';
import { tenantKey } from '../platform/layout.ts';
import { BATCH_SIZE, type Outgoing, type Queues } from '../platform/queues.ts';
import type { RunStores } from './backend.ts';
import type { Runs } from './store.ts';

/** How long a send waits for those of its neighbours, whose writes return at slightly different times. */
const LINGER_MS = 5;
/** Ten of these fit in a batch, even if every character is escaped. */
const MAX_SHARED_LENGTH = 16_384;

/**
 * Stores for one invocation, on which its messages share their reads of runs and their sends. Nothing is cached, and
 * a read starts after it was asked for, so it is as consistent as one made alone.
 */
export function sharingCalls<T extends RunStores>(stores: T, messages = Number.POSITIVE_INFINITY): T {
  return messages > 1 ? { ...stores, runs: sharingReads(stores.runs), queues: sharingSends(stores.queues) } : stores;
}

function sharingReads(runs: Runs): Runs {
  const nameOf = ({ runId, tenant }: RunAddress): string => runId + tenantKey(tenant);
  const loader = new DataLoader(
    async (addresses: readonly RunAddress[]) => {
      // DynamoDB refuses a batch that names an item twice.
      const distinct = [...new Map(addresses.map((address) => [nameOf(address), address])).values()];
      const found = await (distinct.length > 1 ? runs.getAll(distinct) : Promise.all(distinct.map(runs.get)));
      return addresses.map((address) => found.find((run) => run && nameOf(run) === nameOf(address)));
    },
    { cache: false },
  );
  return { ...runs, get: (address) => loader.load(address) };
}

function sharingSends(queues: Queues): Queues {
  const loaders = new Map<string, DataLoader<Outgoing, unknown>>();
  const loaderFor = (queue: string): DataLoader<Outgoing, unknown> =>
    new DataLoader<Outgoing, unknown>(
      (messages) =>
        messages.length > 1
          ? queues.sendEach(queue, messages)
          : Promise.all(messages.map((message) => queues.send(queue, message))),
      { cache: false, maxBatchSize: BATCH_SIZE, batchScheduleFn: (flush) => setTimeout(flush, LINGER_MS) },
    );
  return {
    ...queues,
    async send(queue, message) {
      if (message.body.length > MAX_SHARED_LENGTH) return queues.send(queue, message);
      const loader = loaders.get(queue) ?? loaderFor(queue);
      loaders.set(queue, loader);
      await loader.load(message);
    },
  };
}
