import { sweep } from '../lib/engine/sweeper.ts';
import { runtimeFromEnvironment } from '../lib/functions/runtime.ts';

/** What a sweep has not reached by then is still due for the next. */
const MARGIN_MS = 10_000;

const runtime = runtimeFromEnvironment();

export const handler = runtime.handler((_event: unknown, context) =>
  sweep(runtime, () => context.getRemainingTimeInMillis() > MARGIN_MS),
);
