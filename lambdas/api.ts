import { createMonitor } from '../lib/destinations/monitor.ts';
import { answerErrors } from '../lib/functions/api/answer-errors.ts';
import { apiHandlers } from '../lib/functions/api/api.ts';
import type { GatewayEvent } from '../lib/functions/api/http.ts';
import { serve } from '../lib/functions/api/router.ts';
import {
  destinationKeyFromEnvironment,
  runtimeFromEnvironment,
  secretFromEnvironment,
} from '../lib/runtime/runtime.ts';
import { optionalNumber, variable } from '../lib/runtime/variables.ts';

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
