import { answerErrors } from '../lib/api/answer-errors.ts';
import type { GatewayEvent } from '../lib/api/http.ts';
import { serve } from '../lib/api/router.ts';
import { callbackHandlers } from '../lib/delivery/routes/worker.ts';
import { runtimeFromEnvironment, secretFromEnvironment } from '../lib/functions/runtime.ts';

const runtime = { ...runtimeFromEnvironment(), tokenKey: secretFromEnvironment('tokenKeys') };

export const handler = runtime
  .handler((event: GatewayEvent) => serve(runtime, callbackHandlers, event))
  .use(answerErrors(runtime));
