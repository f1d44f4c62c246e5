import type { SQSEvent } from 'aws-lambda';
import { systemNetwork } from '../lib/destinations/net/network.ts';
import { createSenders } from '../lib/destinations/senders.ts';
import { type ForwarderRuntime, forward } from '../lib/functions/forwarder/forwarder.ts';
import { handleBatch } from '../lib/runtime/batch.ts';
import { runtimeFromEnvironment, secretFromEnvironment } from '../lib/runtime/runtime.ts';
import { optionalNumber, variable } from '../lib/runtime/variables.ts';

const base = runtimeFromEnvironment();
const runtime: ForwarderRuntime = {
  ...base,
  callbackBaseUrl: base.config.callbackBaseUrl ?? variable('apiUrl'),
  senderFor: createSenders(base.config.destinations, {
    secret: secretFromEnvironment('secrets'),
    network: systemNetwork(optionalNumber('allowLoopback') === 1),
  }),
};

export const handler = base.handler((event: SQSEvent) =>
  handleBatch(event, runtime, (message) => forward(runtime, message)),
);
