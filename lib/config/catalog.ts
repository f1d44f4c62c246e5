import { formatDuration } from '../contract/duration.ts';
import { ALL_PROJECTS, type Tenant } from '../contract/identities.ts';
import type { JsonObject } from '../contract/json.ts';
import type { Owner } from '../workflow/definition.ts';
import type { RunData } from '../workflow/facts.ts';
import { confine } from '../workflow/paths.ts';
import { bindingFor, isForwarded, OWN_STAGES, serviceOf } from './bindings.ts';
import type { Param, RuntimeConfig } from './config.ts';

/** What one tenant may use in its workflows. */
export interface Catalog {
  operations: { operation: string; description: string; params: readonly Param[]; maxTimeout: string }[];
  paths: readonly string[];
  /** Present if it may name stages of its own: the fields that each sends, and whether the video goes along. */
  ownStages?: { fields: string[]; video: boolean; params: readonly Param[]; maxTimeout: string };
}

/** A forwarded operation is open only to the tenants that it has a binding for. */
export function catalogFor(config: RuntimeConfig, tenant: Tenant): Catalog {
  if (!config.tenantWorkflows) return { operations: [], paths: [] };
  const { operations, paths, maxTimeoutMs } = config.tenantWorkflows;
  const audience = { tenant, workflow: { id: '', name: '' } };
  const paramsOf = (operation: string): readonly Param[] => serviceOf(config, operation)?.params ?? [];
  const own = bindingFor(config, audience, OWN_STAGES);
  return {
    operations: operations
      .filter(({ operation }) => !isForwarded(config, operation) || bindingFor(config, audience, operation))
      .map(({ operation, description = '', maxTimeoutMs }) => ({
        operation,
        description,
        params: paramsOf(operation),
        maxTimeout: formatDuration(maxTimeoutMs),
      })),
    paths,
    ownStages: own && {
      fields: own.fields.map(({ name }) => name),
      video: own.includeSignedUrl,
      params: paramsOf(OWN_STAGES),
      maxTimeout: formatDuration(maxTimeoutMs),
    },
  };
}

/** What the open paths reach of a run's inputs and results. */
export function openPartOf({ tenantWorkflows }: RuntimeConfig, { inputs, results }: RunData): RunData {
  const open = confine({ inputs, results }, tenantWorkflows?.paths ?? []) as Record<string, JsonObject> | undefined;
  return { inputs: open?.inputs ?? {}, results: open?.results ?? {} };
}

export function ownerOf({ projectId }: Tenant): Owner {
  return projectId === ALL_PROJECTS ? 'organisation' : 'project';
}
