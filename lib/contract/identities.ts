import { createHash, randomBytes } from 'node:crypto';

export interface Tenant {
  readonly organisationId: string;
  readonly projectId: string;
}

/** Hex SHA-256 of the parts, joined by NUL. Hub derives its ids in the same way. */
export function hash(...parts: string[]): string {
  return createHash('sha256').update(parts.join('\0')).digest('hex');
}

export function tenantOf(organisationId: string | undefined, projectId: string | undefined): Tenant | undefined {
  const either = organisationId || projectId;
  return either ? { organisationId: either, projectId: projectId || either } : undefined;
}

/** As a `projectId`: the organisation itself, with all its projects. */
export const ALL_PROJECTS = '*';

export function wholeOrganisation({ organisationId }: Tenant): Tenant {
  return { organisationId, projectId: ALL_PROJECTS };
}

/** The id of an organisation's share. As a message group, it lets SQS keep one's flood from delaying the others. */
export function organisationShare({ organisationId }: Tenant): string {
  return hash('share', organisationId).slice(0, 24);
}

export function sameTenant(left: Tenant, right: Tenant): boolean {
  return left.organisationId === right.organisationId && left.projectId === right.projectId;
}

export function workflowIdOf(definitionKey: string): string {
  return hash(definitionKey).slice(0, 24);
}

/** The same in all of an organisation's projects, and never that of a workflow of the file or of another organisation. */
export function tenantWorkflowId({ organisationId }: Tenant, key: string): string {
  return hash('tenant workflow', organisationId, key).slice(0, 24);
}

export function automaticRunId(mediaKey: string, organisationId: string, workflowId: string): string {
  return hash(mediaKey, organisationId, workflowId).slice(0, 24);
}

/** `launch` names one launch: the queue message's id, or the request's `Idempotency-Key`. */
export function manualRunId(tenant: Tenant, launch: string): string {
  return hash('manual', tenant.organisationId, tenant.projectId, launch).slice(0, 24);
}

export function isRunId(text: string): boolean {
  return /^[0-9a-f]{24}$/.test(text);
}

export function executionIdOf(
  run: { tenant: Tenant; workflow: { id: string }; runId: string },
  operation: string,
): string {
  return `wfx_${hash(run.tenant.organisationId, run.tenant.projectId, run.workflow.id, run.runId, operation)}`;
}

/** The same on every attempt of a dispatch. It is new after a manual retry, a worker's silence, or a run's reopening. */
export function dispatchIdOf(
  run: Parameters<typeof executionIdOf>[0] & { startedAt: number },
  operation: string,
  round: number,
  silences = 0,
): string {
  const sending = silences > 0 ? `${round}.${silences}` : String(round);
  return `dsp_${hash(executionIdOf(run, operation), String(run.startedAt), sending).slice(0, 32)}`;
}

export function newTraceId(): string {
  return randomBytes(16).toString('hex');
}

/** Marks a write as one request's own, so that the request can recognise it after a lost answer. */
export function newNonce(): string {
  return randomBytes(9).toString('base64url');
}
