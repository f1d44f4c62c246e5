import { ROUTES, type Route, type RouteName } from '../api/routes.ts';
import { deviceSettingsSchema, handOffSchema } from '../contract/hand-off.ts';
import { PROBLEMS, type ProblemCode } from '../contract/problems.ts';
import { ackSchema, claimSchema, failureSchema, heartbeatSchema } from '../contract/result.ts';
import { TENANT_HEADERS, WORKER_SCOPES } from '../contract/scopes.ts';
import { limitsSchema } from '../tenants/limits-schema.ts';
import { tokenRequestSchema } from '../tenants/token-request.ts';
import { replaySchema } from '../workflow/replay.ts';
import { destinationJsonSchemas, invocationJsonSchema, resultJsonSchema, workflowJsonSchemas } from './documents.ts';
import { type JsonSchema, jsonSchemaOf } from './json-schema.ts';
import { OPERATIONS, type Parameter } from './operations.ts';
import { RESPONSES } from './responses.ts';

/** The wire contract's version, as in `workflow-result/v1`. It does not follow the package's. */
const API_VERSION = '1';

const TOKEN_PROBLEMS: ProblemCode[] = [
  'token_missing',
  'token_invalid',
  'token_expired',
  'token_revoked',
  'insufficient_scope',
  'invalid_request',
  'tenant_required',
  'tenant_not_allowed',
  'internal_error',
  'unavailable',
];
const BODY_PROBLEMS: ProblemCode[] = ['invalid_json', 'invalid_encoding', 'too_deep', 'too_large'];

const PATH_PARAMETERS: Parameter[] = [
  { name: 'runId', in: 'path', required: true, description: '24 hex characters', schema: { type: 'string' } },
  { name: 'operation', in: 'path', required: true, description: "The stage's operation", schema: { type: 'string' } },
  { name: 'deviceKey', in: 'path', required: true, description: "The device's key", schema: { type: 'string' } },
  { name: 'organisationId', in: 'path', required: true, description: 'Percent-encoded', schema: { type: 'string' } },
  { name: 'key', in: 'path', required: true, description: "The workflow's key", schema: { type: 'string' } },
  { name: 'id', in: 'path', required: true, description: "The token's id", schema: { type: 'string' } },
];

const TENANT_PARAMETERS: Parameter[] = [
  [TENANT_HEADERS.organisationId, "For an operator's token: the organisation, percent-encoded"],
  [TENANT_HEADERS.projectId, "For an operator's or an organisation's token: the project, or * for all"],
].map(([name = '', description = '']) => ({ name, in: 'header', description, schema: { type: 'string' } }));

export function openApiDocument(): object {
  const paths: Record<string, object> = {};
  for (const [name, route] of Object.entries(ROUTES) as [RouteName, Route][]) {
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: describe(name, route) };
  }
  return {
    openapi: '3.1.0',
    info: {
      title: 'Stagewire',
      version: API_VERSION,
      description: "Every route is confined to the token's organisation and project. Answers may gain fields.",
      license: { name: 'MIT', identifier: 'MIT' },
    },
    // Relative to this document, so that it holds under a stage or a base path too.
    servers: [{ url: '.' }],
    paths,
    webhooks: {
      invocation: {
        post: {
          operationId: 'receiveInvocation',
          summary: "An invocation, delivered at least once to a customer's webhook",
          security: [],
          requestBody: { required: true, content: contentOf('Invocation') },
          responses: { '2XX': { description: 'It is delivered' } },
        },
      },
    },
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer', bearerFormat: 'JWT' } },
      schemas: {
        Invocation: invocationJsonSchema(),
        Result: resultJsonSchema(),
        Failure: jsonSchemaOf(failureSchema),
        Acknowledgement: jsonSchemaOf(ackSchema),
        Heartbeat: jsonSchemaOf(heartbeatSchema),
        ClaimRequest: jsonSchemaOf(claimSchema),
        Recovery: {
          type: 'object',
          properties: {
            since: {
              type: ['string', 'number'],
              description: 'An ISO 8601 time, Unix seconds, or an age. Default: 24h',
            },
            cursor: { type: ['string', 'null'], description: 'The nextCursor of the answer before' },
          },
        },
        TestRequest: {
          type: 'object',
          properties: { runId: { type: ['string', 'null'], description: 'The run whose invocation to send' } },
          additionalProperties: false,
        },
        LimitSettings: jsonSchemaOf(limitsSchema),
        HandOff: jsonSchemaOf(handOffSchema),
        DeviceSettings: jsonSchemaOf(deviceSettingsSchema),
        ...destinationJsonSchemas(),
        ...workflowJsonSchemas(),
        ReplayRequest: jsonSchemaOf(replaySchema),
        TokenRequest: jsonSchemaOf(tokenRequestSchema),
        ...Object.fromEntries(Object.entries(RESPONSES).map(([name, schema]) => [name, jsonSchemaOf(schema)])),
      },
    },
  };
}

function describe(name: RouteName, { path, scope }: Route): object {
  const { summary, parameters = [], body, answers, problems = [] } = OPERATIONS[name];
  const codes: ProblemCode[] = [
    ...(scope ? TOKEN_PROBLEMS : []),
    ...(body ? BODY_PROBLEMS : []),
    ...(path.includes('{runId}') ? (['run_not_found'] as const) : []),
    ...(WORKER_SCOPES.some((each) => each === scope) || path.startsWith('/destinations/')
      ? (['operation_not_allowed'] as const)
      : []),
    ...problems,
  ];
  const successes = Object.entries(answers).map(([status, [description, content]]) => [
    status,
    { description, content: content && contentOf(content) },
  ]);
  const refusals = [...Map.groupBy(codes, (code) => PROBLEMS[code])].map(([status, some]) => [status, refusal(some)]);
  return {
    operationId: name,
    summary,
    security: scope ? [{ token: scope === 'any' ? [] : [scope] }] : [],
    parameters: [
      ...PATH_PARAMETERS.filter((parameter) => path.includes(`{${parameter.name}}`)),
      ...parameters,
      ...(scope ? TENANT_PARAMETERS : []),
    ],
    requestBody: body && {
      required: !['Rotation', 'Heartbeat', 'Recovery', 'TestRequest'].includes(body),
      content: contentOf(body),
    },
    responses: {
      ...Object.fromEntries([...successes, ...refusals]),
      default: { description: "The gateway's own 429 or 5xx; retry with backoff" },
    },
  };
}

function refusal(codes: ProblemCode[]): object {
  const schema = { ...reference('Problem'), properties: { code: { enum: codes } } };
  return { description: codes.join(', '), content: { 'application/problem+json': { schema } } };
}

function contentOf(schemaOrType: string): object {
  return schemaOrType.includes('/')
    ? { [schemaOrType]: {} }
    : { 'application/json': { schema: reference(schemaOrType) } };
}

function reference(name: string): JsonSchema {
  return { $ref: `#/components/schemas/${name}` };
}
