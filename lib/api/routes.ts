import type { Scope } from '../contract/scopes.ts';

export interface Route {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  /** Missing for a public route. `any` takes every valid token. */
  readonly scope?: Scope | 'operator' | 'any';
  /** The scope `workflow-runs.claim` will do too, for a stage that takes no callback. */
  readonly forClaims?: true;
  /** Its run may be any project's that the destination serves, so the handler finds it. */
  readonly findsRun?: true;
  /** Workers' routes have a function of their own: small, quick to start, and not starved by the others. */
  readonly function: 'callback' | 'api';
}

const RUN = '/workflows/runs/{runId}';
const STAGE = `${RUN}/stages/{operation}`;
const DESTINATION = '/destinations/{operation}';
const DEFINITION = '/workflows/definitions/{key}';
const DELIVERY = `${DESTINATION}/deliveries/{runId}`;

/** The HTTP API. The stack's routes and the handlers' routing both come from here. */
export const ROUTES = {
  postResult: { method: 'POST', path: RUN, scope: 'workflow-runs.update', function: 'callback' },
  postFailure: {
    method: 'POST',
    path: `${STAGE}/failure`,
    scope: 'workflow-runs.update',
    forClaims: true,
    function: 'callback',
  },
  postHeartbeat: {
    method: 'POST',
    path: `${STAGE}/heartbeat`,
    scope: 'workflow-runs.update',
    forClaims: true,
    function: 'callback',
  },
  postAck: { method: 'POST', path: `${STAGE}/ack`, scope: 'workflow-runs.claim', function: 'callback' },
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
  replayRun: { method: 'POST', path: `${RUN}/replay`, scope: 'operator', function: 'api' },
  getCatalog: { method: 'GET', path: '/workflows/catalog', scope: 'workflows.read', function: 'api' },
  listWorkflows: { method: 'GET', path: '/workflows/definitions', scope: 'workflows.read', function: 'api' },
  getWorkflow: { method: 'GET', path: DEFINITION, scope: 'workflows.read', function: 'api' },
  putWorkflow: { method: 'PUT', path: DEFINITION, scope: 'workflows.manage', function: 'api' },
  deleteWorkflow: { method: 'DELETE', path: DEFINITION, scope: 'workflows.manage', function: 'api' },
  explainWorkflow: { method: 'POST', path: '/workflows/explain', scope: 'workflows.manage', function: 'api' },
  listRecordings: { method: 'GET', path: '/workflows/recordings', scope: 'workflows.manage', function: 'api' },
  eraseMedia: { method: 'DELETE', path: '/media', scope: 'media.delete', function: 'api' },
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
  listDeliveries: { method: 'GET', path: `${DESTINATION}/deliveries`, scope: 'destinations.read', function: 'api' },
  getDelivery: { method: 'GET', path: DELIVERY, scope: 'destinations.manage', findsRun: true, function: 'api' },
  retryDelivery: {
    method: 'POST',
    path: `${DELIVERY}/retry`,
    scope: 'destinations.manage',
    findsRun: true,
    function: 'api',
  },
  listTenants: { method: 'GET', path: '/tenants', scope: 'any', function: 'api' },
  getLimits: { method: 'GET', path: '/tenants/{organisationId}/limits', scope: 'any', function: 'api' },
  putLimits: { method: 'PUT', path: '/tenants/{organisationId}/limits', scope: 'operator', function: 'api' },
  getUsage: { method: 'GET', path: '/usage', scope: 'workflow-runs.read', function: 'api' },
  listDevices: { method: 'GET', path: '/devices', scope: 'devices.manage', function: 'api' },
  getDevice: { method: 'GET', path: '/devices/{deviceKey}', scope: 'devices.manage', function: 'api' },
  putDevice: { method: 'PUT', path: '/devices/{deviceKey}', scope: 'devices.manage', function: 'api' },
  deleteDevice: { method: 'DELETE', path: '/devices/{deviceKey}', scope: 'devices.manage', function: 'api' },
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
