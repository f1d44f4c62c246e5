import { ALL_PROJECTS, type Tenant } from '../contract/identities.ts';
import type { Mode, RunHead } from '../workflow/run.ts';
import type { Binding, RuntimeConfig } from './config.ts';

type Audience = Pick<RunHead, 'tenant' | 'workflow'>;

/** How many of `workflowId`, `organisationId` and `projectId` a binding names. */
export function specificity({ workflowId, organisationId, projectId }: Binding): number {
  return [workflowId, organisationId, projectId].filter((selector) => selector !== undefined).length;
}

/** The most specific binding that matches. Validation has ruled out ties. */
export function bindingFor(
  config: RuntimeConfig,
  { tenant, workflow }: Audience,
  operation: string,
): Binding | undefined {
  let best: Binding | undefined;
  for (const binding of config.bindings) {
    const matches =
      binding.operation === operation &&
      (binding.workflowId ?? workflow.id) === workflow.id &&
      (binding.organisationId ?? tenant.organisationId) === tenant.organisationId &&
      (binding.projectId ?? tenant.projectId) === tenant.projectId;
    if (matches && (!best || specificity(binding) > specificity(best))) best = binding;
  }
  return best;
}

export function isSelfService({ destination }: Binding): boolean {
  return destination === undefined;
}

/** The operations for which a tenant's stored destination can get stages, with the names of the fields that they send. */
export function selfServiceOperations(
  config: RuntimeConfig,
  tenant: Tenant,
): { operation: string; fields: string[] }[] {
  const applying = config.bindings.filter((binding) => {
    if (!isSelfService(binding) || (binding.organisationId ?? tenant.organisationId) !== tenant.organisationId)
      return false;
    // It applies if it wins for the kind of run that it names.
    const projectId = tenant.projectId === ALL_PROJECTS ? (binding.projectId ?? ALL_PROJECTS) : tenant.projectId;
    const workflow = { id: binding.workflowId ?? '', name: '' };
    return bindingFor(config, { tenant: { ...tenant, projectId }, workflow }, binding.operation) === binding;
  });
  return [...Map.groupBy(applying, ({ operation }) => operation)].map(([operation, bindings]) => ({
    operation,
    fields: [...new Set(bindings.flatMap(({ fields }) => fields.map(({ name }) => name)))],
  }));
}

export function isForwarded(config: Pick<RuntimeConfig, 'bindings'>, operation: string): boolean {
  return config.bindings.some((binding) => binding.operation === operation);
}

export function modeFor(config: RuntimeConfig, run: Audience, operation: string): Mode {
  return (
    bindingFor(config, run, operation)?.completionMode ?? (isForwarded(config, operation) ? 'unbound' : 'internal')
  );
}

export function queueFor(config: RuntimeConfig, operation: string): string | undefined {
  return config.operations.find(({ name }) => name === operation)?.queue;
}
