import { answerErrors } from '../lib/api/answer-errors.ts';
import type { GatewayEvent } from '../lib/api/http.ts';
import { serve } from '../lib/api/router.ts';
import { createMonitor } from '../lib/destinations/monitor.ts';
import { apiHandlers } from '../lib/functions/api/api.ts';
import {
  destinationKeyFromEnvironment,
  runtimeFromEnvironment,
  secretFromEnvironment,
} from '../lib/functions/runtime.ts';
import { optionalNumber, variable } from '../lib/platform/variables.ts';

const base = runtimeFromEnvironment();
const runtime = {
  ...base,
  monitor: createMonitor(base),
  callbackBaseUrl: base.config.callbackBaseUrl ?? variable('apiUrl'),
  tokenKey: secretFromEnvironment('tokenKeys'),
  destinationKey: destinationKeyFromEnvironment(),
  allowLoopback: optionalNumber('allowLoopback') === 1,
};

export const handler = runtime
  .handler((event: GatewayEvent) => serve(runtime, apiHandlers, event))
  .use(answerErrors(runtime));
