export const SCOPES = [
  'workflow-runs.create',
  'workflow-runs.read',
  'workflow-runs.update',
  'workflow-runs.manage',
] as const;

export type Scope = (typeof SCOPES)[number];

export const TOKEN_ISSUER = 'stagewire';
export const TOKEN_ALGORITHM = 'HS256';
