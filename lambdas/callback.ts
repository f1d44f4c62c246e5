import { answerErrors } from '../lib/functions/api/answer-errors.ts';
import { callbackHandlers } from '../lib/functions/api/callback.ts';
import type { GatewayEvent } from '../lib/functions/api/http.ts';
import { serve } from '../lib/functions/api/router.ts';
import { runtimeFromEnvironment, secretFromEnvironment } from '../lib/runtime/runtime.ts';

const runtime = { ...runtimeFromEnvironment(), tokenKey: secretFromEnvironment('tokenKeys') };

export const handler = runtime
  .handler((event: GatewayEvent) => serve(runtime, callbackHandlers, event))
  .use(answerErrors(runtime));
