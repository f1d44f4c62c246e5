import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Response } from './http.ts';
import type { PublicHandler } from './router.ts';

/** Whole responses, built at synth and shipped beside the api function, so that it bundles none of their sources. */
export const PUBLIC_FILES = { getOpenApi: 'openapi.response.json', getConsole: 'console.response.json' } as const;

export function servePublic(name: keyof typeof PUBLIC_FILES): PublicHandler {
  let response: Response | undefined;
  return async () => {
    response ??= JSON.parse(
      readFileSync(join(process.env.LAMBDA_TASK_ROOT ?? '.', PUBLIC_FILES[name]), 'utf8'),
    ) as Response;
    return response;
  };
}
