import { basename } from 'node:path';
import { EVENT_TYPES } from '../contract/events.ts';
import { createDeliveryStores } from '../functions/delivery-stores.ts';
import { type Stores, withAllStores } from '../functions/stores.ts';
import { type AwsOptions, lazy } from '../platform/clients.ts';
import type { Outputs } from '../platform/outputs.ts';
import { createSecretStore, type SecretStore } from '../platform/secret-writer.ts';
import type { Backend } from '../runs/backend.ts';
import { deploymentSecrets } from './secrets.ts';
import { commandLineUser } from './user.ts';

/** A deployment as an operator reaches it: through its stores, with the operator's own credentials. */
export interface Connection extends Stores, Backend {
  readonly outputs: Outputs;
  readonly aws: AwsOptions;
  readonly tokenKeys: SecretStore;
  readonly secrets: SecretStore;
  /** Who is connected, for audit lines. */
  user(): Promise<string>;
}

export function connectTo(outputs: Outputs, aws: AwsOptions): Connection {
  const workflowsUrl = outputs.WorkflowsQueueUrl;
  // A data directory that 0.2.0 ran last has neither queue yet. The engine takes its messages from either.
  const { RunsQueue: runs = basename(workflowsUrl), PumpsQueue: pumps = runs } = outputs;
  const resources = {
    tableName: outputs.TableName,
    documentsBucket: outputs.DocumentsBucket,
    queueNames: { workflowsUrl, runs, pumps },
    eventTypes: EVENT_TYPES.filter((type) => outputs.EventTypes?.split(',').includes(type)),
  };
  // A command reports to its user, not to the deployment's logs and metrics.
  const silent = (): void => undefined;
  return {
    ...withAllStores(createDeliveryStores(resources, aws)),
    outputs,
    aws,
    tokenKeys: createSecretStore(outputs.TokenKeysSecret, aws),
    secrets: deploymentSecrets(outputs, aws),
    log: { debug: silent, info: silent, warn: silent, error: silent },
    count: silent,
    user: lazy(() => commandLineUser(aws)),
  };
}
