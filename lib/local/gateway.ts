import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { APIGatewayProxyResult } from 'aws-lambda';
import { matchPath } from '../api/routes.ts';
import type { RouteSpec } from './deployment.ts';
import type { Functions } from './functions.ts';
import { close, listen, readBody } from './http.ts';
import { HOST } from './identity.ts';
import { Throttled } from './quotas.ts';

/** API Gateway's limit on a request, and Lambda's on a response. */
const MAX_REQUEST_BYTES = 10 * 1_048_576;
const MAX_RESPONSE_BYTES = 6 * 1_048_576;
const GREEDY = '/{proxy+}';

export interface Backing {
  readonly routes: readonly RouteSpec[];
  readonly functions: Functions;
  /** An HTTP API decodes `%2F` before it looks for a route. */
  readonly decodesSlashes: boolean;
}

/** An HTTP API with payload format 1.0. A request waits for `backing`, so one sent during a reload is not lost. */
export async function startGateway(
  port: number,
  backing: () => Promise<Backing>,
): Promise<{ url: string; stop(): Promise<void> }> {
  const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
    handle(request, response, backing).catch((error) =>
      error instanceof Throttled
        ? refuse(response, 503, 'Service Unavailable')
        : refuse(response, 500, 'Internal Server Error'),
    );
  });
  return { url: await listen(server, port), stop: () => close(server) };
}

function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ message }));
}

async function handle(
  request: IncomingMessage,
  response: ServerResponse,
  backing: () => Promise<Backing>,
): Promise<void> {
  const body = await readBody(request, MAX_REQUEST_BYTES);
  if (!body) return refuse(response, 413, 'Request Entity Too Large');
  const { routes, functions, decodesSlashes } = await backing();
  const { pathname: written, searchParams } = new URL(`http://${HOST}${request.url}`);
  const pathname = decodesSlashes ? written.replace(/%2F/gi, '/') : written;
  const match = findRoute(routes, request.method ?? 'GET', pathname);
  if (!match) return refuse(response, 404, 'Not Found');

  const isText = isUtf8(body) && /^(text\/|application\/json)/.test(request.headers['content-type'] ?? '');
  const result = (await functions.invoke(match.route.functionId, {
    version: '1.0',
    resource: match.route.path,
    path: pathname,
    httpMethod: request.method,
    headers: request.headers,
    queryStringParameters: searchParams.size > 0 ? Object.fromEntries(searchParams) : null,
    pathParameters: match.parameters,
    requestContext: { requestId: randomUUID(), stage: '$default', identity: { sourceIp: HOST } },
    body: body.length > 0 ? body.toString(isText ? 'utf8' : 'base64') : null,
    isBase64Encoded: body.length > 0 && !isText,
  })) as APIGatewayProxyResult;
  if (Buffer.byteLength(JSON.stringify(result)) > MAX_RESPONSE_BYTES)
    return refuse(response, 500, 'Internal Server Error');
  const answer = Buffer.from(result.body, result.isBase64Encoded ? 'base64' : 'utf8');
  response
    .writeHead(result.statusCode, { ...(result.headers as Record<string, string>), 'content-length': answer.length })
    .end(answer);
}

function findRoute(
  routes: readonly RouteSpec[],
  method: string,
  path: string,
): { route: RouteSpec; parameters: object } | undefined {
  for (const route of routes) {
    const parameters = route.path !== GREEDY && route.method === method && matchPath(route.path, path);
    if (parameters) return { route, parameters };
  }
  const route = routes.find((candidate) => candidate.path === GREEDY);
  return route && { route, parameters: { proxy: path.slice(1) } };
}
