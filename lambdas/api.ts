import { answerErrors } from '../lib/api/answer-errors.ts';
import type { GatewayEvent } from '../lib/api/http.ts';
import { serve } from '../lib/api/router.ts';
import { apiHandlers } from '../lib/functions/api.ts';
import { engineRuntimeFromEnvironment } from '../lib/functions/engine-runtime.ts';
import { homeFromEnvironment } from '../lib/functions/runtime.ts';
import { secretFromEnvironment } from '../lib/functions/secret-readers.ts';
import { optionalNumber, variable } from '../lib/platform/variables.ts';

const base = engineRuntimeFromEnvironment();
const runtime = {
  ...base,
  callbackBaseUrl: base.config.callbackBaseUrl ?? variable('apiUrl'),
  tokenKey: secretFromEnvironment('tokenKeys'),
  destinationKey: secretFromEnvironment('destinationKeys'),
  home: homeFromEnvironment(),
  allowLoopback: optionalNumber('allowLoopback') === 1,
};

export const handler = runtime
  .handler((event: GatewayEvent) => serve(runtime, apiHandlers, event))
  .use(answerErrors(runtime));
