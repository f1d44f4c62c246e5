import { bindingFor, modeFor } from '../config/bindings.ts';
import type { Binding } from '../config/config.ts';
import { StageFailure } from '../contract/errors.ts';
import { ALL_PROJECTS } from '../contract/identities.ts';
import { quote } from '../contract/text.ts';
import type { Listing } from '../destinations/directory.ts';
import { lanesOf, nextLane } from '../destinations/lanes.ts';
import type { Runtime } from '../functions/runtime.ts';
import type { Situation } from '../workflow/routing.ts';
import type { OpenStage, RunHead } from '../workflow/run.ts';

type Tools = Pick<Runtime, 'config' | 'directory'>;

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
    if (!listing) return { skip: `neither the project nor its organisation has set a destination for ${operation}` };
    const [mode, lanes] = [binding.completionMode, lanesOf(config, listing, operation)];
    return lanes ? { mode, destination: listing.id, lane: nextLane(listing.id, lanes) } : { mode };
  };
}

/** Where an open stage goes now. Throws a StageFailure if it has nowhere to go. */
export async function destinationOf(
  { config, directory }: Tools,
  run: RunHead,
  { operation, dispatch }: OpenStage,
): Promise<{ binding: Binding; listing: Listing }> {
  const binding = bindingFor(config, run, operation);
  if (!binding) throw unbound(run, operation);
  const listing = await directory.find(binding, run.tenant);
  // What waited for a project's own destination does not fall to its organisation's when that is deleted.
  const first =
    listing?.tenant?.projectId === ALL_PROJECTS && dispatch.destination !== listing.id
      ? dispatch.destination
      : undefined;
  if (listing && (first === undefined || (await directory.get(first)))) return { binding, listing };
  throw new StageFailure('no_destination', 'its destination was deleted; set one, and retry the stage');
}

export function unbound({ tenant, workflow }: RunHead, operation: string): StageFailure {
  const audience = `organisation ${quote(tenant.organisationId)}, project ${quote(tenant.projectId)}, workflow ${quote(workflow.name)}`;
  return new StageFailure('no_binding', `no binding of ${operation} matches ${audience}; add one, and retry the stage`);
}
