import { bindingFor, modeFor } from '../config/bindings.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Situation } from '../workflow/routing.ts';
import type { RunHead } from '../workflow/run.ts';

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
    return { mode: binding.completionMode, destination: listing.id };
  };
}
