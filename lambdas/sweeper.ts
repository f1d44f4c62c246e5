import { allOrFirstError } from '../lib/contract/concurrency.ts';
import { reviewWatched } from '../lib/delivery/health/review.ts';
import { continueErasures } from '../lib/engine/erasure.ts';
import { sweep } from '../lib/engine/sweeper.ts';
import { engineRuntimeFromEnvironment } from '../lib/functions/engine-runtime.ts';
import { closeDays } from '../lib/tenants/count-usage.ts';

/** What a sweep has not reached by then is still due for the next. */
const MARGIN_MS = 10_000;

const runtime = engineRuntimeFromEnvironment();

export const handler = runtime.handler(async (_event: unknown, context) => {
  const [now, hasTime] = [Date.now(), () => context.getRemainingTimeInMillis() > MARGIN_MS];
  await allOrFirstError<unknown>([
    sweep(runtime, hasTime),
    continueErasures(runtime, now, hasTime),
    runtime.removal.sweepExpired(now, hasTime),
    reviewWatched(runtime, hasTime),
    closeDays(runtime, now, hasTime),
  ]);
});
