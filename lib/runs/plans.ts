import { basename } from 'node:path';
import { LRUCache } from 'lru-cache';
import { parseJson } from '../contract/json.ts';
import type { Plan } from '../workflow/routing.ts';
import type { Run } from '../workflow/run.ts';
import type { Documents } from './documents.ts';

/** By content hash, so that all the runs of one workflow share an entry, and none is ever stale. */
const cache = new LRUCache<string, Plan>({ max: 64 });

/** Every write of a run is billed on a short plan too, so it leaves out what says nothing. */
export function planText({ stages, given }: Plan): string {
  return JSON.stringify({
    stages: stages.map((stage) =>
      stage.needsMode === 'any' && stage.needs.length === 0 ? { ...stage, needsMode: undefined } : stage,
    ),
    given: stages.some(({ needs }) => needs.length > 0) ? given : undefined,
  });
}

function planIn(text: string): Plan {
  const { stages, given = [] } = parseJson(text) as unknown as Plan;
  return { stages: stages.map((stage) => ({ ...stage, needsMode: stage.needsMode ?? 'any' })), given };
}

/** The definition that a run opened with. A long one is an object, which a warm function has read before. */
export async function planOf(documents: Documents, { plan }: Run): Promise<Plan> {
  const name = typeof plan === 'string' ? plan : basename(plan.key);
  const found = cache.get(name) ?? planIn(await documents.read(plan));
  cache.set(name, found);
  return found;
}

export async function plannedStage(
  documents: Documents,
  run: Run,
  operation: string,
): Promise<Plan['stages'][number] | undefined> {
  return (await planOf(documents, run)).stages.find((stage) => stage.operation === operation);
}
