import type { DeliveryRuntime } from '../delivery/runtime.ts';
import { systemNetwork } from '../destinations/net/network.ts';
import { createSenders } from '../destinations/senders.ts';
import { lazy } from '../platform/clients.ts';
import type { SecretReader } from '../platform/secrets.ts';
import type { LambdaTelemetry } from '../platform/telemetry.ts';
import { optionalNumber, variable } from '../platform/variables.ts';
import { homeFromEnvironment, runtimeFromEnvironment } from './runtime.ts';
import type { SecretName } from './secret-readers.ts';

/** For the forwarder and the pump. */
export function deliveryRuntimeFromEnvironment(): DeliveryRuntime & LambdaTelemetry {
  const base = runtimeFromEnvironment();
  const tools = {
    secret: secretOnDemand('secrets'),
    destinationKey: secretOnDemand('destinationKeys'),
    home: homeFromEnvironment(),
    network: systemNetwork(optionalNumber('allowLoopback') === 1),
  };
  return {
    ...base,
    tools,
    callbackBaseUrl: base.config.callbackBaseUrl ?? variable('apiUrl'),
    senderFor: createSenders(base.config.destinations, base.directory, tools),
  };
}

/** An instance that meets no destination with a secret never loads Secrets Manager's client. */
function secretOnDemand(name: SecretName): SecretReader {
  const reader = lazy(async () => (await import('./secret-readers.ts')).secretFromEnvironment(name));
  return async (key) => (await reader())(key);
}
