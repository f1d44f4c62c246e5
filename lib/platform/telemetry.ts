import { AsyncLocalStorage } from 'node:async_hooks';
import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics } from '@aws-lambda-powertools/metrics';
import middy, { type MiddlewareObj, type MiddyfiedHandler } from '@middy/core';
import type { Context } from 'aws-lambda';
import { isOutage, messageOf } from '../contract/errors.ts';
import { executionIdOf } from '../contract/identities.ts';
import type { RunHead } from '../workflow/run.ts';
import { lazy } from './clients.ts';
import { METRIC_NAMESPACE, type Metric } from './metric-names.ts';
import { stackOf } from './stack-trace.ts';

export type LogFields = Record<string, string | number | boolean | undefined>;

/** A batch's messages are handled concurrently, so each line names its own run. Fields are scalars, never documents. */
export interface Telemetry {
  readonly log: Record<'debug' | 'info' | 'warn' | 'error', (message: string, fields?: LogFields) => void>;
  count(metric: Metric, amount?: number): void;
}

/** What every line about a run carries. */
export function runFields(run: RunHead, operation?: string): LogFields {
  const stage = operation === undefined ? {} : { operation, executionId: executionIdOf(run, operation) };
  return { traceId: run.traceId, runId: run.runId, ...run.tenant, ...stage };
}

/** An outage is told by its message. A bug also needs its stack. */
export function errorFields(error: unknown): LogFields {
  return { error: messageOf(error), stack: isOutage(error) ? undefined : stackOf(error) };
}

export type LambdaHandler<Event, Result> = MiddyfiedHandler<Event, Result, Error, Context>;

export interface LambdaTelemetry extends Telemetry {
  /** Makes a Lambda handler whose lines name its request, and which logs what it throws and publishes its counts. */
  handler<Event, Result>(handle: (event: Event, context: Context) => Promise<Result>): LambdaHandler<Event, Result>;
}

export function createTelemetry(): LambdaTelemetry {
  // Powertools would prefer Lambda's level, which is set to filter nothing, to the operator's.
  delete process.env.AWS_LAMBDA_LOG_LEVEL;
  const logger = new Logger();
  // Most invocations count nothing.
  const metrics = lazy(() => new Metrics({ namespace: METRIC_NAMESPACE }));
  const counts = new Map<Metric, number>();
  const publish = (): void => {
    if (counts.size === 0) return;
    for (const [metric, count] of counts) metrics().addMetric(metric, 'Count', count);
    counts.clear();
    metrics().publishStoredMetrics();
  };
  // On the local stack one instance has several requests under way.
  const requestId = new AsyncLocalStorage<string>();
  const logging = (level: keyof Telemetry['log']) => (message: string, fields?: LogFields) => {
    logger[level](message, { ...fields, requestId: requestId.getStore() });
  };
  const log = { debug: logging('debug'), info: logging('info'), warn: logging('warn'), error: logging('error') };

  const requestContext: MiddlewareObj = { before: ({ context }) => requestId.enterWith(context.awsRequestId) };
  const errorLog: MiddlewareObj = {
    onError({ error, response }) {
      if (response === undefined) log.error('invocation failed', errorFields(error));
    },
  };
  const metricsOutput: MiddlewareObj = { after: publish, onError: publish };
  return {
    log,
    count: (metric, amount = 1) => void counts.set(metric, (counts.get(metric) ?? 0) + amount),
    handler: <Event, Result>(handle: (event: Event, context: Context) => Promise<Result>) =>
      // Ending early leaves the middleware time to run before Lambda stops the function.
      middy<Event, Result>(handle, { timeoutEarlyInMillis: 200 }).use([requestContext, metricsOutput, errorLog]),
  };
}
