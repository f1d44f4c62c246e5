import { DAY } from '../contract/duration.ts';
import { quote } from '../contract/text.ts';
import { type Report, suggest } from '../input/findings.ts';
import type { Workflow } from '../workflow/definition.ts';
import type { TenantWorkflowSettings } from './config.ts';
import { checkOperationName } from './definition.ts';
import { lintPath } from './lint.ts';
import type { ConfigFile } from './schema.ts';
import { serviceFor } from './services.ts';

/** The file's `tenantWorkflows`. */
export function compileTenantWorkflows(
  file: ConfigFile,
  workflows: readonly Workflow[],
  report: Report,
): TenantWorkflowSettings | undefined {
  if (!file.tenantWorkflows) return undefined;
  const { operations, paths, maxTimeout } = file.tenantWorkflows;
  const stages = workflows.flatMap(({ stages }) => stages);
  const written = Object.values(file.workflows.definitions).flatMap(({ stages }) => stages);
  const known = [...new Set([...stages, ...file.forwarder.bindings].map(({ operation }) => operation))];
  for (const [index, path] of paths.entries()) lintPath(path, ['tenantWorkflows', 'paths', index], report);
  return {
    paths,
    maxTimeoutMs: maxTimeout ?? DAY,
    operations: [...new Set(operations)].map((operation) => {
      const at = ['tenantWorkflows', 'operations', operations.indexOf(operation)];
      const service = serviceFor(file, operation);
      checkOperationName(operation, at, report);
      if (!service && !known.includes(operation)) {
        report.error(
          at,
          `names ${quote(operation)}, which no stage, service or binding has; ${suggest(operation, known)}`,
        );
      }
      const timeouts = stages.flatMap((stage) => (stage.operation === operation ? stage.timeoutMs : []));
      const longest = timeouts.length > 0 ? Math.max(...timeouts) : (maxTimeout ?? DAY);
      return {
        operation,
        description:
          service?.description ??
          written.find((stage) => stage.operation === operation && stage.description)?.description,
        maxTimeoutMs: Math.min(longest, maxTimeout ?? longest),
      };
    }),
  };
}
