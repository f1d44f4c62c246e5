import { json } from '../api/http.ts';
import { PUBLIC_FILES } from '../api/public-files.ts';
import type { Config, RuntimeConfig } from '../config/config.ts';
import { consolePage } from '../console/page.ts';
import { CONFIG_FILE } from '../platform/variables.ts';
import { openApiDocument } from '../schemas/openapi.ts';

export const FUNCTION_NAMES = ['engine', 'forwarder', 'pump', 'callback', 'api', 'sweeper'] as const;
export type FunctionName = (typeof FUNCTION_NAMES)[number];

/** Whether a function sends to destinations. */
export function dials(name: FunctionName): boolean {
  return name === 'forwarder' || name === 'pump';
}

/** The files beside a function's code. */
export function shippedFiles(name: FunctionName, config: Config): Record<string, string> {
  const { workflows, retentionMs, callbackBaseUrl, listings, bindings, events } = config;
  // Handlers' paths and variables matter to synth alone, and destinations to the functions that dial them.
  const operations = config.operations.map(({ name, queue, enabled, maxConcurrency, fairShare, params }) => ({
    name,
    queue,
    enabled,
    maxConcurrency,
    fairShare,
    params,
  }));
  const destinations = dials(name) ? config.destinations : [];
  const shipped: RuntimeConfig = {
    workflows,
    retentionMs,
    blockRetentionMs: config.blockRetentionMs,
    operations,
    callbackBaseUrl,
    listings,
    destinations,
    bindings,
    events,
    tenantWorkflows: config.tenantWorkflows,
    uploads: name === 'engine' ? config.uploads : undefined,
  };
  return { [CONFIG_FILE]: JSON.stringify(shipped), ...(name === 'api' && publicFiles()) };
}

function publicFiles(): Record<string, string> {
  return {
    [PUBLIC_FILES.getOpenApi]: JSON.stringify(json(200, openApiDocument())),
    [PUBLIC_FILES.getConsole]: JSON.stringify(consolePage()),
  };
}
