import { writeFileSync } from 'node:fs';
import { packageAsset } from '../package-files.ts';
import { configurationJsonSchema, invocationJsonSchema, resultJsonSchema } from './documents.ts';
import { eventJsonSchema } from './event.ts';
import { openApiDocument } from './openapi.ts';

/** The text of each file in `schemas/`. `npm run schemas` writes them, and a test fails when they are stale. */
export function schemaFiles(): Record<string, string> {
  const $schema = 'https://json-schema.org/draft/2020-12/schema';
  const documents = {
    'configuration.json': { $schema, ...configurationJsonSchema() },
    'invocation.json': { $schema, ...invocationJsonSchema() },
    'result.json': { $schema, ...resultJsonSchema() },
    'event.json': { $schema, ...eventJsonSchema() },
    'openapi.json': openApiDocument(),
  };
  return Object.fromEntries(
    Object.entries(documents).map(([name, json]) => [name, `${JSON.stringify(json, null, 2)}\n`]),
  );
}

if (import.meta.main) {
  for (const [name, text] of Object.entries(schemaFiles())) writeFileSync(packageAsset(`schemas/${name}`), text);
}
