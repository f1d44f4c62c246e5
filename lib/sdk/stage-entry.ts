import { delimiter, join } from 'node:path';
import type { Context, SQSEvent } from 'aws-lambda';

// The entry point of a stage's function. A handler that throws while it loads would end the function before it could
// reply, so it is loaded from here, and its stage fails with the cause.

type Handler = (event: SQSEvent, context: Context) => unknown;

// Last, so that on the local stack this machine's own program stands in for one that is built for Lambda.
process.env.PATH = [process.env.PATH ?? [], join(import.meta.dirname, 'bin')].flat().join(delimiter);

let failures = 0;

async function load(): Promise<{ handler: Handler } | { cause: unknown }> {
  // Node remembers a module's failure by its URL, and the cause may pass.
  const url = new URL(`handler.mjs${failures > 0 ? `?${failures}` : ''}`, import.meta.url);
  try {
    return { handler: (await import(url.href)).handler };
  } catch (cause) {
    failures++;
    return { cause };
  }
}

let loaded = await load();
let failing: Handler | undefined;

export async function handler(event: SQSEvent, context: Context): Promise<unknown> {
  if ('cause' in loaded) loaded = await load();
  if ('handler' in loaded) return loaded.handler(event, context);
  const { defineStage } = await import('./stage.ts');
  failing ??= defineStage(() => {
    throw new Error('the handler could not be loaded', 'cause' in loaded ? loaded : undefined);
  });
  return failing(event, context);
}
