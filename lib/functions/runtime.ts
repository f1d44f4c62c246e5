import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { RuntimeConfig } from '../config/config.ts';
import { parseJson } from '../contract/json.ts';
import type { DeliveryBackend } from '../delivery/backend.ts';
import type { Home } from '../destinations/core/trust.ts';
import { createDirectory } from '../destinations/directory.ts';
import { createTelemetry, type LambdaTelemetry } from '../platform/telemetry.ts';
import { CONFIG_FILE, optionalNumber, queueNames, variable } from '../platform/variables.ts';
import { type CoreStores, createDeliveryStores } from './delivery-stores.ts';

/** What every function of the stack works with. */
export function runtimeFromEnvironment(): CoreStores & DeliveryBackend & LambdaTelemetry {
  const config = parseJson(
    readFileSync(join(process.env.LAMBDA_TASK_ROOT ?? '.', CONFIG_FILE), 'utf8'),
  ) as unknown as RuntimeConfig;
  const stores = createDeliveryStores({
    tableName: variable('table'),
    documentsBucket: variable('documentsBucket'),
    queueNames: queueNames(),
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

/** The workflows queue's URL ends in its account and its name, and the runs queue is named after the deployment. */
export function homeFromEnvironment(): Home {
  const [account = ''] = variable('workflowsQueue').split('/').slice(-2);
  return { account, region: process.env.AWS_REGION ?? '', name: variable('runsQueue').replace(/-runs(\.fifo)?$/, '') };
}
