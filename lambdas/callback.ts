import { answerErrors } from '../lib/api/answer-errors.ts';
import type { GatewayEvent } from '../lib/api/http.ts';
import { serve } from '../lib/api/router.ts';
import { callbackHandlers } from '../lib/delivery/routes/worker.ts';
import { runtimeFromEnvironment } from '../lib/functions/runtime.ts';
import { secretFromEnvironment } from '../lib/functions/secret-readers.ts';
import { createTokens } from '../lib/tenants/token-store.ts';

const base = runtimeFromEnvironment();
const runtime = { ...base, tokens: createTokens(base.table), tokenKey: secretFromEnvironment('tokenKeys') };

export const handler = runtime
  .handler((event: GatewayEvent) => serve(runtime, callbackHandlers, event))
  .use(answerErrors(runtime));
