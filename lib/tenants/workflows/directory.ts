import { LRUCache } from 'lru-cache';
import type { RuntimeConfig } from '../../config/config.ts';
import type { Checked } from '../../config/tenant-definition.ts';
import { SECOND } from '../../contract/duration.ts';
import type { Tenant } from '../../contract/identities.ts';
import { parseJson } from '../../contract/json.ts';
import { ownersFor } from '../../destinations/stored.ts';
import { tenantFromKey, tenantKey } from '../../platform/layout.ts';
import type { Telemetry } from '../../platform/telemetry.ts';
import type { Workflow } from '../../workflow/definition.ts';
import type { StoredWorkflow, WorkflowStore } from './store.ts';

export interface WorkflowDirectory {
  /** The project's workflows, and those of its organisation that none replaces. */
  of(tenant: Tenant, options?: { fresh?: boolean }): Promise<readonly Workflow[]>;
}

/** A change must reach new runs within ten seconds. */
const CACHED_FOR = 5 * SECOND;
const CACHE_BYTES = 16_000_000;
const ENTRY_BYTES = 500;

interface Entry {
  /** The definitions that it was compiled from. */
  readonly source: string;
  readonly workflows: readonly Workflow[];
}

/** By today's configuration, since the operator may have closed what was open. The schema is loaded only for this. */
export async function checkStored(
  config: RuntimeConfig,
  tenant: Tenant,
  { key, version, definition }: StoredWorkflow,
): Promise<Checked> {
  const { checkDefinition } = await import('../../config/tenant-definition.ts');
  const checked = checkDefinition(config, { tenant, key, definition: parseJson(definition), isStored: true });
  return { ...checked, workflow: checked.workflow && { ...checked.workflow, version } };
}

/** A lookup is one call however many workflows are stored, and none without `tenantWorkflows`. */
export function createWorkflowDirectory(
  config: RuntimeConfig,
  store: WorkflowStore,
  { log }: Pick<Telemetry, 'log'>,
): WorkflowDirectory {
  async function load(tenant: Tenant, last: Entry | undefined): Promise<Entry> {
    const owners = ownersFor(tenant);
    const shelves = await store.read(owners);
    const source = JSON.stringify(shelves);
    if (source === last?.source) return last;
    const all = owners.flatMap((owner, index) => shelves[index]?.workflows.map((stored) => ({ owner, stored })) ?? []);
    const nearest = all.filter((each) => each === all.find(({ stored }) => stored.key === each.stored.key));
    const workflows: Workflow[] = [];
    for (const { owner, stored } of nearest) {
      const { workflow, problems } = await checkStored(config, owner, stored);
      if (workflow) workflows.push(workflow);
      else
        log.warn("a tenant's workflow is no longer valid, and opens no run", {
          ...owner,
          workflow: stored.key,
          path: problems[0]?.path,
        });
    }
    return { source, workflows };
  }

  const cache = new LRUCache<string, Entry>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ source }) => ENTRY_BYTES + 5 * source.length,
    ttl: CACHED_FOR,
    // By default the clock is cached until a timer fires, and Lambda freezes timers.
    ttlResolution: 0,
    ignoreFetchAbort: true,
    fetchMethod: (key, last) => load(tenantFromKey(key), last),
  });
  return {
    async of(tenant, { fresh = false } = {}) {
      if (!config.tenantWorkflows) return [];
      const key = tenantKey(tenant);
      if (!fresh) return (await cache.forceFetch(key)).workflows;
      // A read that is under way may have begun before the change that the caller knows of.
      return (await load(tenant, cache.peek(key, { allowStale: true }))).workflows;
    },
  };
}
