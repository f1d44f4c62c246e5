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
