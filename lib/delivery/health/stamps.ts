import { bindingFor } from '../../config/bindings.ts';
import type { Listing } from '../../destinations/listing.ts';
import { errorFields } from '../../platform/telemetry.ts';
import type { RunHead } from '../../workflow/run.ts';
import type { DeliveryBackend } from '../backend.ts';
import type { MinuteStamp } from '../state.ts';

// What the paths of a healthy run tell about a destination, each at most once a minute. A stage's own record matters
// more, so none of these rejects.

export function quietly<T>({ log }: DeliveryBackend, work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => void log.warn('health is not recorded', errorFields(error)));
}

export async function stamp(backend: DeliveryBackend, listing: Listing, ...stamps: MinuteStamp[]): Promise<void> {
  await quietly(backend, backend.states.touch(listing, ...stamps));
}

/** A worker has shown itself, and has perhaps resolved its stage. */
export async function noteWorker(
  backend: DeliveryBackend,
  run: RunHead,
  operation: string,
  resolved: boolean,
): Promise<void> {
  const binding = bindingFor(backend.config, run, operation);
  const stamps: MinuteStamp[] = resolved ? ['lastHeardAt', 'lastResolvedAt'] : ['lastHeardAt'];
  if (!binding) return;
  const found = backend.directory.find(binding, run.tenant);
  await quietly(
    backend,
    found.then((listing) => listing && backend.states.touch(listing, ...stamps)),
  );
}

/** Its backlog may come to show that it is failing. */
export async function watch(backend: DeliveryBackend, { id }: Pick<Listing, 'id'>): Promise<void> {
  await quietly(backend, backend.watchlist.add(id));
}
