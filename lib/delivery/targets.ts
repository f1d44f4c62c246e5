import { bindingFor, modeFor, serviceOf } from '../config/bindings.ts';
import type { Binding } from '../config/config.ts';
import { StageFailure } from '../contract/errors.ts';
import { quote } from '../contract/text.ts';
import type { Listing } from '../destinations/listing.ts';
import type { Situation } from '../workflow/routing.ts';
import type { OpenStage, RunHead } from '../workflow/run.ts';
import { noDestinationFor } from '../workflow/setbacks.ts';
import type { DeliveryBackend } from './backend.ts';
import { nextLane, shareOf } from './shares.ts';

type Tools = Pick<DeliveryBackend, 'config' | 'directory'>;

/** Looks up where these operations of a run would go, so that routing can ask without waiting. */
export async function findTargets(
  { config, directory }: Tools,
  run: RunHead,
  operations: readonly string[],
): Promise<Situation['targetOf']> {
  const found = await Promise.all(
    operations.map(async (operation) => {
      const binding = bindingFor(config, run, operation);
      return [operation, binding && { binding, listing: await directory.find(binding, run.tenant) }] as const;
    }),
  );
  const bound = new Map(found);
  return (operation) => {
    const { binding, listing } = bound.get(operation) ?? {};
    if (!binding) return { mode: modeFor(config, run, operation) };
    if (!listing) return { skip: noDestinationFor(operation) };
    const mode = binding.completionMode;
    // Where a destination has its operation to itself, each stage is a message group of its own.
    const lanes = serviceOf(config, operation)?.fairShare;
    return lanes ? { mode, destination: listing.id, lane: nextLane(shareOf(listing), lanes) } : { mode };
  };
}

/** Where an open stage goes now. Throws a StageFailure if it has nowhere to go. */
export async function destinationOf(
  { config, directory }: Tools,
  run: RunHead,
  { operation }: OpenStage,
): Promise<{ binding: Binding; listing: Listing }> {
  const binding = bindingFor(config, run, operation);
  if (!binding) throw unbound(run, operation);
  const listing = await directory.find(binding, run.tenant);
  if (listing) return { binding, listing };
  throw new StageFailure('no_destination', 'its destination was deleted; set one, and retry the stage');
}

export function unbound({ tenant, workflow }: RunHead, operation: string): StageFailure {
  const audience = `organisation ${quote(tenant.organisationId)}, project ${quote(tenant.projectId)}, workflow ${quote(workflow.name)}`;
  return new StageFailure('no_binding', `no binding of ${operation} matches ${audience}; add one, and retry the stage`);
}
