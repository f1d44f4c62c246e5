import { auditCall } from '../../api/audit.ts';
import { objectIn } from '../../api/body.ts';
import { json, type Response } from '../../api/http.ts';
import type { Call, Handler } from '../../api/router.ts';
import { percentDecoded, requireTenant } from '../../api/tenancy.ts';
import { catalogFor } from '../../config/catalog.ts';
import { LIMITS } from '../../contract/limits.ts';
import { ownersFor } from '../../destinations/stored.ts';
import { notStored, type Preconditions, storedAt, withoutWorkflow, withWorkflow } from '../workflows/shelf.ts';
import type { StoredWorkflow } from '../workflows/store.ts';
import { definitionIn, type WorkflowView, workflowView } from '../workflows/view.ts';
import { checkDraft, invalidWorkflow } from './drafts.ts';

/** The limit is on the definition without its indentation. */
const BODY_BYTES = 8 * LIMITS.tenantWorkflowBytes;

export const getCatalog: Handler = async ({ config }, call) => json(200, catalogFor(config, requireTenant(call)));

export const listWorkflows: Handler = async ({ config, workflowStore }, call) => {
  const owners = ownersFor(requireTenant(call));
  const shelves = await workflowStore.read(owners);
  const [definitions, ofOrganisation] = await Promise.all(
    owners.map((owner, index) =>
      Promise.all(shelves[index]?.workflows.map((each) => workflowView(config, owner, each)) ?? []),
    ),
  );
  return json(200, { definitions, ofOrganisation });
};

export const getWorkflow: Handler = async ({ config, workflowStore }, call) => {
  const [tenant, key] = [requireTenant(call), keyIn(call)];
  const [shelf] = await workflowStore.read([tenant]);
  const stored = shelf && storedAt(shelf, key);
  if (!stored) throw notStored(key);
  return tagged(200, await workflowView(config, tenant, stored));
};

export const putWorkflow: Handler = async ({ config, workflowStore, tenantList }, call) => {
  const [tenant, key] = [requireTenant(call), keyIn(call)];
  const definition = definitionIn(objectIn(call.request.text(BODY_BYTES)));
  const { workflow, problems, work = 0 } = await checkDraft(config, { tenant, key, definition });
  if (!workflow) return invalidWorkflow(problems);
  await tenantList.add(tenant);
  const next = { key, definition: JSON.stringify(definition), work, updatedAt: Date.now() };
  const { before, after } = await workflowStore.update(tenant, (shelf) =>
    withWorkflow(shelf, next, preconditionsOf(call)),
  );
  const [isNew, stored] = [!storedAt(before, key), storedAt(after, key) as StoredWorkflow];
  const action = isNew ? 'workflow.created' : 'workflow.replaced';
  auditCall(call, { action, ...tenant, subject: key, detail: `version ${stored.version}` });
  return tagged(isNew ? 201 : 200, await workflowView(config, tenant, stored));
};

export const deleteWorkflow: Handler = async ({ workflowStore }, call) => {
  const [tenant, key] = [requireTenant(call), keyIn(call)];
  await workflowStore.update(tenant, (shelf) => withoutWorkflow(shelf, key, preconditionsOf(call)));
  auditCall(call, { action: 'workflow.deleted', ...tenant, subject: key });
  return { status: 204, body: '' };
};

function keyIn({ parameters }: Call): string {
  return percentDecoded(parameters.key ?? '');
}

function preconditionsOf({ request }: Call): Preconditions {
  return { match: request.header('if-match'), noneMatch: request.header('if-none-match') };
}

function tagged(status: number, view: WorkflowView): Response {
  return { ...json(status, view), headers: { etag: `"${view.version}"` } };
}
