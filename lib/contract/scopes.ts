export const SCOPES = [
  'workflow-runs.create',
  'workflow-runs.read',
  'workflow-runs.update',
  'workflow-runs.manage',
  'workflow-runs.claim',
  'devices.manage',
  'destinations.read',
  'destinations.manage',
  'media.read',
  'media.delete',
  'workflows.read',
  'workflows.manage',
] as const;

export type Scope = (typeof SCOPES)[number];

/** What a token with `destinations.manage` may issue. */
export const WORKER_SCOPES: readonly Scope[] = ['workflow-runs.update', 'workflow-runs.claim'];

/** How a token that covers several tenants names one. */
export const TENANT_HEADERS = { organisationId: 'Stagewire-Organisation', projectId: 'Stagewire-Project' } as const;

export const TOKEN_ISSUER = 'stagewire';
export const TOKEN_ALGORITHM = 'HS256';
