import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { RuntimeConfig } from '../config/config.ts';
import { parseJson } from '../contract/json.ts';
import { createDirectory, type Directory } from '../destinations/directory.ts';
import { lazy } from '../platform/clients.ts';
import { type CachedSecret, createSecretReader, type SecretReader } from '../platform/secrets.ts';
import { createTelemetry, type LambdaTelemetry, type Telemetry } from '../platform/telemetry.ts';
import { CONFIG_FILE, optionalNumber, variable } from '../platform/variables.ts';
import { createStores, type Stores } from '../store/stores.ts';

/** Enough to change a run. An operator's command has this much too. */
export interface Backend extends Stores, Telemetry {
  /** The engine goes on with a run that it has changed. Everyone else wakes the engine. */
  readonly isEngine?: true;
}

/** What one of the stack's functions works with. */
export interface Runtime extends Backend {
  readonly config: RuntimeConfig;
  readonly directory: Directory;
  readonly mediaBucket: string;
}

export function runtimeFromEnvironment(): Runtime & LambdaTelemetry {
  const config = parseJson(
    readFileSync(join(process.env.LAMBDA_TASK_ROOT ?? '.', CONFIG_FILE), 'utf8'),
  ) as unknown as RuntimeConfig;
  const stores = createStores({
    tableName: variable('table'),
    documentsBucket: variable('documentsBucket'),
    workflowsQueueUrl: variable('workflowsQueue'),
    repairAfterMs: optionalNumber('repairAfterMs'),
    eventTypes: config.events?.types,
  });
  return {
    config,
    directory: createDirectory(config.listings, stores.destinations),
    mediaBucket: variable('mediaBucket'),
    ...createTelemetry(),
    ...stores,
  };
}

/** Most instances never meet a stored destination, and then make no client for its key. */
export function destinationKeyFromEnvironment(): SecretReader {
  const reader = lazy(() => secretFromEnvironment('destinationKeys'));
  return (keyId) => reader()(keyId);
}

export function secretFromEnvironment(name: 'tokenKeys' | 'secrets' | 'destinationKeys'): CachedSecret {
  return createSecretReader(variable(name), {}, optionalNumber('secretMaxAgeMs'));
}
