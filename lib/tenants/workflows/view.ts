import { ownerOf } from '../../config/catalog.ts';
import type { RuntimeConfig } from '../../config/config.ts';
import type { Problem } from '../../config/tenant-definition.ts';
import { type Tenant, tenantWorkflowId } from '../../contract/identities.ts';
import { type JsonObject, parseJson } from '../../contract/json.ts';
import type { Owner } from '../../workflow/definition.ts';
import { checkStored } from './directory.ts';
import type { StoredWorkflow } from './store.ts';

/** What an answer has besides the definition's own keys. */
export interface WorkflowView {
  key: string;
  id: string;
  version: number;
  owner: Owner;
  updatedAt: string;
  /** Why it opens no run: the operator has closed something that it uses. */
  problems: Problem[];
  warnings: Problem[];
}

const SHOWN_KEYS = ['key', 'version', 'owner', 'updatedAt', 'problems', 'warnings'];

/** The definition in a body, which may be an answer that is sent back as it is. */
export function definitionIn(body: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(body).filter(([key]) => !SHOWN_KEYS.includes(key)));
}

export async function workflowView(
  config: RuntimeConfig,
  tenant: Tenant,
  stored: StoredWorkflow,
): Promise<WorkflowView> {
  const { key, version, updatedAt, definition } = stored;
  const { problems, warnings } = await checkStored(config, tenant, stored);
  return {
    key,
    ...(parseJson(definition) as JsonObject),
    id: tenantWorkflowId(tenant, key),
    version,
    owner: ownerOf(tenant),
    updatedAt: new Date(updatedAt).toISOString(),
    problems,
    warnings,
  };
}
