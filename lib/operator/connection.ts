import { EVENT_TYPES } from '../contract/events.ts';
import type { Backend } from '../functions/runtime.ts';
import type { AwsOptions } from '../platform/clients.ts';
import type { Outputs } from '../platform/outputs.ts';
import { createSecretStore, type SecretStore } from '../platform/secret-writer.ts';
import { createStores } from '../store/stores.ts';

/** A deployment as an operator reaches it: through its stores, with the operator's own credentials. */
export interface Connection extends Backend {
  readonly outputs: Outputs;
  readonly aws: AwsOptions;
  readonly tokenKeys: SecretStore;
  readonly secrets: SecretStore;
}

export function connectTo(outputs: Outputs, aws: AwsOptions): Connection {
  const resources = {
    tableName: outputs.TableName,
    documentsBucket: outputs.DocumentsBucket,
    workflowsQueueUrl: outputs.WorkflowsQueueUrl,
    eventTypes: EVENT_TYPES.filter((type) => outputs.EventTypes?.split(',').includes(type)),
  };
  // A command reports to its user, not to the deployment's logs and metrics.
  const silent = (): void => undefined;
  return {
    ...createStores(resources, aws),
    outputs,
    aws,
    tokenKeys: createSecretStore(outputs.TokenKeysSecret, aws),
    secrets: createSecretStore(outputs.SecretsSecret, aws),
    log: { debug: silent, info: silent, warn: silent, error: silent },
    count: silent,
  };
}
