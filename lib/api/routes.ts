import type { Scope } from '../contract/scopes.ts';

export interface Route {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  /** Missing for a public route. `any` takes every valid token. */
  readonly scope?: Scope | 'operator' | 'any';
  /** Workers' routes have a function of their own: small, quick to start, and not starved by the others. */
  readonly function: 'callback' | 'api';
}

const RUN = '/workflows/runs/{runId}';
const STAGE = `${RUN}/stages/{operation}`;
const DESTINATION = '/destinations/{operation}';

/** The HTTP API. The stack's routes and the handlers' routing both come from here. */
export const ROUTES = {
  postResult: { method: 'POST', path: RUN, scope: 'workflow-runs.update', function: 'callback' },
  postFailure: { method: 'POST', path: `${STAGE}/failure`, scope: 'workflow-runs.update', function: 'callback' },
  postHeartbeat: { method: 'POST', path: `${STAGE}/heartbeat`, scope: 'workflow-runs.update', function: 'callback' },
  getSignedUrl: { method: 'GET', path: `${STAGE}/media`, scope: 'workflow-runs.update', function: 'callback' },
  claimInvocations: {
    method: 'POST',
    path: '/workflows/invocations/claim',
    scope: 'workflow-runs.claim',
    function: 'api',
  },
  startRuns: { method: 'POST', path: '/workflows/runs', scope: 'workflow-runs.create', function: 'api' },
  listRuns: { method: 'GET', path: '/workflows/runs', scope: 'workflow-runs.read', function: 'api' },
  getRun: { method: 'GET', path: RUN, scope: 'workflow-runs.read', function: 'api' },
  getResult: { method: 'GET', path: `${STAGE}/result`, scope: 'workflow-runs.read', function: 'api' },
  retryStage: { method: 'POST', path: `${STAGE}/retry`, scope: 'workflow-runs.manage', function: 'api' },
  cancelRun: { method: 'POST', path: `${RUN}/cancel`, scope: 'workflow-runs.manage', function: 'api' },
  getMedia: { method: 'GET', path: '/media', scope: 'workflow-runs.read', function: 'api' },
  listMarkers: { method: 'GET', path: '/markers', scope: 'workflow-runs.read', function: 'api' },
  getMediaUrl: { method: 'GET', path: '/media/url', scope: 'media.read', function: 'api' },
  listDestinations: { method: 'GET', path: '/destinations', scope: 'destinations.read', function: 'api' },
  getDestination: { method: 'GET', path: DESTINATION, scope: 'destinations.read', function: 'api' },
  putDestination: { method: 'PUT', path: DESTINATION, scope: 'destinations.manage', function: 'api' },
  patchDestination: { method: 'PATCH', path: DESTINATION, scope: 'destinations.manage', function: 'api' },
  deleteDestination: { method: 'DELETE', path: DESTINATION, scope: 'destinations.manage', function: 'api' },
  testDestination: { method: 'POST', path: `${DESTINATION}/test`, scope: 'destinations.manage', function: 'api' },
  rotateSecret: { method: 'POST', path: `${DESTINATION}/rotate-secret`, scope: 'destinations.manage', function: 'api' },
  pauseDestination: { method: 'POST', path: `${DESTINATION}/pause`, scope: 'destinations.manage', function: 'api' },
  resumeDestination: { method: 'POST', path: `${DESTINATION}/resume`, scope: 'destinations.manage', function: 'api' },
  recoverDestination: { method: 'POST', path: `${DESTINATION}/recover`, scope: 'destinations.manage', function: 'api' },
  getOverview: { method: 'GET', path: '/overview', scope: 'operator', function: 'api' },
  createToken: { method: 'POST', path: '/tokens', scope: 'destinations.manage', function: 'api' },
  listTokens: { method: 'GET', path: '/tokens', scope: 'destinations.manage', function: 'api' },
  getOwnToken: { method: 'GET', path: '/tokens/self', scope: 'any', function: 'api' },
  revokeToken: { method: 'DELETE', path: '/tokens/{id}', scope: 'destinations.manage', function: 'api' },
  getOpenApi: { method: 'GET', path: '/openapi.json', function: 'api' },
  getConsole: { method: 'GET', path: '/console', function: 'api' },
} as const satisfies Record<string, Route>;

export type RouteName = keyof typeof ROUTES;

/** The parameters of `path`, still percent-encoded, if it fits the template. */
export function matchPath(template: string, path: string): Record<string, string> | undefined {
  const [expected, actual] = [template.split('/'), path.split('/')];
  if (expected.length !== actual.length) return undefined;
  const parameters: Record<string, string> = {};
  for (const [index, step] of expected.entries()) {
    const value = actual[index] ?? '';
    if (step.startsWith('{') && value) parameters[step.slice(1, -1)] = value;
    else if (step !== value) return undefined;
  }
  return parameters;
}
