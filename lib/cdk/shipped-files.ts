import { json } from '../api/http.ts';
import { PUBLIC_FILES } from '../api/public-files.ts';
import type { Config, RuntimeConfig } from '../config/config.ts';
import { consolePage } from '../console/page.ts';
import { CONFIG_FILE } from '../platform/variables.ts';
import { openApiDocument } from '../schemas/openapi.ts';

export type FunctionName = 'engine' | 'forwarder' | 'callback' | 'api' | 'sweeper';

/** The files beside a function's code. */
export function shippedFiles(name: FunctionName, config: Config): Record<string, string> {
  const { workflows, retentionMs, callbackBaseUrl, listings, bindings, events } = config;
  // Handlers' paths and variables matter to synth alone, and destinations to the forwarder alone.
  const operations = config.operations.map(({ name, queue, maxConcurrency, fairShare }) => ({
    name,
    queue,
    maxConcurrency,
    fairShare,
  }));
  const destinations = name === 'forwarder' ? config.destinations : [];
  const shipped: RuntimeConfig = {
    workflows,
    retentionMs,
    operations,
    callbackBaseUrl,
    listings,
    destinations,
    bindings,
    events,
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
