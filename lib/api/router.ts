import type { APIGatewayProxyResult } from 'aws-lambda';
import { Refusal } from '../contract/errors.ts';
import { WORKER_SCOPES } from '../contract/scopes.ts';
import type { DeliveryBackend } from '../delivery/backend.ts';
import type { ClaimRuntime } from '../delivery/claim.ts';
import type { WaitingClaims } from '../delivery/waiting-claims.ts';
import type { ManageTools } from '../destinations/settings/manage.ts';
import type { EngineBackend } from '../engine/backend.ts';
import { allowsOperation, assertReaches, outOfReach } from '../tenants/reach.ts';
import { stageOf } from '../workflow/run.ts';
import { authenticate, type Caller, type Gatekeeper } from './auth.ts';
import { type GatewayEvent, type Request, type Response, toRequest, toResult } from './http.ts';
import { problem } from './problems.ts';
import { matchPath, ROUTES, type Route, type RouteName } from './routes.ts';
import { percentDecoded } from './tenancy.ts';

/** What both functions have. */
export type GatewayRuntime = DeliveryBackend & Gatekeeper;
/** Only the api function may read the key of customers' secrets. */
export type ApiRuntime = GatewayRuntime &
  EngineBackend &
  ManageTools &
  ClaimRuntime & { readonly waitingClaims: WaitingClaims };

export interface Call extends Caller {
  readonly request: Request;
  /** The path's `{operation}`, on the routes that have one. */
  readonly operation: string;
  readonly parameters: Readonly<Record<string, string | undefined>>;
}

export type Handler<R = ApiRuntime> = (runtime: R, call: Call) => Promise<Response>;
export type PublicHandler = (runtime: GatewayRuntime, request: Request) => Promise<Response>;

/** A handler for each route of one function. */
export type Handlers<F extends Route['function']> = {
  [Name in RouteName as (typeof ROUTES)[Name]['function'] extends F ? Name : never]: (typeof ROUTES)[Name] extends {
    scope: string;
  }
    ? Handler<F extends 'api' ? ApiRuntime : GatewayRuntime>
    : PublicHandler;
};

type AnyHandlers<R> = Partial<Record<RouteName, Handler<R> | PublicHandler>>;

/** Tokens are checked here and not by an authorizer, which would change the status codes. */
export async function serve<R extends GatewayRuntime>(
  runtime: R,
  handlers: AnyHandlers<NoInfer<R>>,
  event: GatewayEvent,
): Promise<APIGatewayProxyResult> {
  return toResult(await answer(runtime, handlers, toRequest(event)));
}

async function answer<R extends GatewayRuntime>(
  runtime: R,
  handlers: AnyHandlers<R>,
  request: Request,
): Promise<Response> {
  const allowed: string[] = [];
  // People type this one by hand.
  const path = request.path === `${ROUTES.getConsole.path}/` ? ROUTES.getConsole.path : request.path;
  for (const [name, route] of Object.entries(ROUTES) as [RouteName, Route][]) {
    const parameters = matchPath(route.path, path);
    const handler = handlers[name];
    if (!parameters) continue;
    allowed.push(route.method);
    if (route.method !== request.method || !handler) continue;
    if (!route.scope) return (handler as PublicHandler)(runtime, request);
    const caller = await authenticate(
      runtime,
      request,
      route.scope,
      route.findsRun ? undefined : parameters.runId,
    ).catch((error: unknown) =>
      route.forClaims ? asClaimer(runtime, request, parameters, error) : Promise.reject(error),
    );
    const { operation = '' } = parameters;
    if (caller.run && operation && WORKER_SCOPES.some((scope) => scope === route.scope)) {
      assertReaches(runtime.config, caller.token, caller.run, operation);
    }
    if (route.path.startsWith('/destinations/') && !allowsOperation(caller.token, percentDecoded(operation))) {
      throw outOfReach(caller.token, operation);
    }
    return (handler as Handler<R>)(runtime, { ...caller, request, parameters, operation });
  }
  if (allowed.length === 0) return problem('route_not_found', 'there is no such route; /openapi.json lists them');
  return problem('method_not_allowed', `this route takes ${allowed.join(' or ')}`, { allow: allowed.join(', ') });
}

/** A worker that only takes deliveries needs no other scope to keep its claim, or to give it up. */
async function asClaimer(
  gatekeeper: Gatekeeper,
  request: Request,
  { runId, operation = '' }: Call['parameters'],
  refusal: unknown,
): Promise<Caller> {
  if (!(refusal instanceof Refusal) || refusal.code !== 'insufficient_scope') throw refusal;
  const caller = await authenticate(gatekeeper, request, 'any', runId);
  const stage = caller.run && stageOf(caller.run, operation);
  const isDelivery = stage && 'dispatch' in stage && stage.dispatch.mode === 'delivered';
  if (isDelivery && caller.token.scopes.includes('workflow-runs.claim')) return caller;
  throw refusal;
}
