import type { MiddlewareObj } from '@middy/core';
import type { APIGatewayProxyResult } from 'aws-lambda';
import { InputError, isOutage, Refusal } from '../contract/errors.ts';
import { isProblemCode } from '../contract/problems.ts';
import { errorFields, type Telemetry } from '../platform/telemetry.ts';
import { type GatewayEvent, type Response, toRequest, toResult } from './http.ts';
import { problem } from './problems.ts';

/** Middleware that turns whatever a handler throws into a problem document. */
export function answerErrors({ log }: Telemetry): MiddlewareObj<GatewayEvent, APIGatewayProxyResult> {
  function answer(error: unknown, event: GatewayEvent, requestId: string): Response {
    const { method, path } = toRequest(event);
    const fields = { method, path: path.slice(0, 200) };
    if ((error instanceof Refusal || error instanceof InputError) && isProblemCode(error.code)) {
      log.info('request refused', { ...fields, code: error.code });
      return problem(error.code, error.message);
    }
    log.error('request failed', { ...fields, ...errorFields(error) });
    return isOutage(error)
      ? problem('unavailable', 'a store or queue failed; send the same request again, with backoff')
      : problem('internal_error', `Stagewire has a fault; the operator finds it in the log under ${requestId}`);
  }
  return {
    onError(request) {
      request.response = toResult(answer(request.error, request.event, request.context.awsRequestId));
    },
  };
}
