import { ALL_PROJECTS, type Tenant } from '../contract/identities.ts';
import type { Mode, RunHead } from '../workflow/run.ts';
import type { Binding, Operation, RuntimeConfig } from './config.ts';

/** The operation of the binding, the service and the queue that all of tenants' own stages share. */
export const OWN_STAGES = 'x-*';

type Audience = Pick<RunHead, 'tenant' | 'workflow'>;

/** How many of `workflowId`, `organisationId` and `projectId` a binding names. */
export function specificity({ workflowId, organisationId, projectId }: Binding): number {
  return [workflowId, organisationId, projectId].filter((selector) => selector !== undefined).length;
}

/** An operation that the file names in full is never a tenant's own. */
export function isOwnStage({ operations }: Pick<RuntimeConfig, 'operations'>, operation: string): boolean {
  return /^x-[\w-]{1,62}$/.test(operation) && !operations.some(({ name }) => name === operation);
}

/** The name under which the file serves an operation. */
function servedAs(config: Pick<RuntimeConfig, 'operations'>, operation: string): string {
  return isOwnStage(config, operation) ? OWN_STAGES : operation;
}

/** Every binding that serves an operation, for whomever. */
export function bindingsOf(config: RuntimeConfig, operation: string): Binding[] {
  const name = servedAs(config, operation);
  return config.bindings.flatMap((binding) => (binding.operation === name ? { ...binding, operation } : []));
}

/** The most specific binding that matches. Validation has ruled out ties. */
export function bindingFor(config: RuntimeConfig, run: Audience, operation: string): Binding | undefined {
  const binding = writtenBinding(config, run, servedAs(config, operation));
  return binding?.operation === OWN_STAGES ? { ...binding, operation } : binding;
}

function writtenBinding(config: RuntimeConfig, { tenant, workflow }: Audience, operation: string): Binding | undefined {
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

export function sendsArtifacts({ fields }: Binding): boolean {
  return fields.some((field) => 'artifact' in field);
}

/**
 * The operations for which a tenant's stored destination can get stages, with the names of the fields that they send.
 * A tenant may have any number of its own, so those are the ones among `named`.
 */
export function selfServiceOperations(
  config: RuntimeConfig,
  tenant: Tenant,
  named: readonly string[] = [],
): { operation: string; fields: string[]; video?: true }[] {
  const applying = config.bindings.filter((binding) => {
    if (!isSelfService(binding) || (binding.organisationId ?? tenant.organisationId) !== tenant.organisationId)
      return false;
    // It applies if it wins for the kind of run that it names.
    const projectId = tenant.projectId === ALL_PROJECTS ? (binding.projectId ?? ALL_PROJECTS) : tenant.projectId;
    const workflow = { id: binding.workflowId ?? '', name: '' };
    return writtenBinding(config, { tenant: { ...tenant, projectId }, workflow }, binding.operation) === binding;
  });
  const own = [...new Set(named)].filter((name) => isOwnStage(config, name));
  return [...Map.groupBy(applying, ({ operation }) => operation)].flatMap(([served, bindings]) =>
    (served === OWN_STAGES ? own : [served]).map((operation) => ({
      operation,
      fields: [...new Set(bindings.flatMap(({ fields }) => fields.map(({ name }) => name)))],
      video: bindings.some(({ includeSignedUrl }) => includeSignedUrl) || undefined,
    })),
  );
}

export function isForwarded(config: Pick<RuntimeConfig, 'bindings' | 'operations'>, operation: string): boolean {
  const name = servedAs(config, operation);
  return config.bindings.some((binding) => binding.operation === name);
}

export function modeFor(config: RuntimeConfig, run: Audience, operation: string): Mode {
  return (
    bindingFor(config, run, operation)?.completionMode ?? (isForwarded(config, operation) ? 'unbound' : 'internal')
  );
}

export function serviceOf(config: RuntimeConfig, operation: string): Operation | undefined {
  const served = servedAs(config, operation);
  return config.operations.find(({ name }) => name === served);
}

export function queueFor(config: RuntimeConfig, operation: string): string | undefined {
  return serviceOf(config, operation)?.queue;
}
