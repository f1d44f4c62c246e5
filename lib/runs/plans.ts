import { basename } from 'node:path';
import { LRUCache } from 'lru-cache';
import { parseJson } from '../contract/json.ts';
import type { Plan } from '../workflow/routing.ts';
import type { Run } from '../workflow/run.ts';
import type { Documents } from './documents.ts';

/** By content hash, so that all the runs of one workflow share an entry, and none is ever stale. */
const cache = new LRUCache<string, Plan>({ max: 64 });

/** The definition that a run opened with. A long one is an object, which a warm function has read before. */
export async function planOf(documents: Documents, { plan }: Run): Promise<Plan> {
  const name = typeof plan === 'string' ? plan : basename(plan.key);
  const found = cache.get(name) ?? (parseJson(await documents.read(plan)) as unknown as Plan);
  cache.set(name, found);
  return found;
}
