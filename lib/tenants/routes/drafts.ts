import type { Response } from '../../api/http.ts';
import { problem } from '../../api/problems.ts';
import type { RuntimeConfig } from '../../config/config.ts';
import type { Checked, Draft, Problem } from '../../config/tenant-definition.ts';
import { formatBytes, LIMITS } from '../../contract/limits.ts';

// What saving a definition and trying one have in common.

/** Holds a draft against the schema, the catalogue, and the limits that one workflow can pass alone. */
export async function checkDraft(config: RuntimeConfig, draft: Draft): Promise<Checked> {
  const refuse = (message: string): Checked => ({
    problems: [{ path: '', message }],
    warnings: [],
  });
  if (!config.tenantWorkflows)
    return refuse('cannot be used: this deployment has no tenantWorkflows; ask its operator');
  if (Buffer.byteLength(JSON.stringify(draft.definition)) > LIMITS.tenantWorkflowBytes) {
    return refuse(`is over the limit of ${formatBytes(LIMITS.tenantWorkflowBytes)}; split it`);
  }
  return (await import('../../config/tenant-definition.ts')).checkDefinition(config, draft);
}

export function invalidWorkflow(problems: readonly Problem[]): Response {
  const shown = problems.slice(0, 3).map(({ path, message }) => `${path || 'the workflow'} ${message}`);
  if (problems.length > shown.length) shown.push(`and ${problems.length - shown.length} more`);
  return problem('invalid_workflow', shown.join('; '), {}, { problems });
}
