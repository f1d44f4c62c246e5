import type { SQSEvent } from 'aws-lambda';
import { systemNetwork } from '../lib/destinations/net/network.ts';
import { createSenders } from '../lib/destinations/senders.ts';
import { testRequestIn } from '../lib/destinations/testing.ts';
import { type ForwarderRuntime, forward } from '../lib/functions/forwarder/forwarder.ts';
import { handleBatch } from '../lib/runtime/batch.ts';
import {
  destinationKeyFromEnvironment,
  runtimeFromEnvironment,
  secretFromEnvironment,
} from '../lib/runtime/runtime.ts';
import { optionalNumber, variable } from '../lib/runtime/variables.ts';

const base = runtimeFromEnvironment();
const tools = {
  secret: secretFromEnvironment('secrets'),
  destinationKey: destinationKeyFromEnvironment(),
  network: systemNetwork(optionalNumber('allowLoopback') === 1),
};
const runtime: ForwarderRuntime = {
  ...base,
  callbackBaseUrl: base.config.callbackBaseUrl ?? variable('apiUrl'),
  senderFor: createSenders(base.config.destinations, base.directory, tools),
};

export const handler = base.handler((event: SQSEvent) =>
  handleBatch(event, runtime, async (message) => {
    const test = testRequestIn(message.body);
    if (test) return (await import('../lib/functions/forwarder/send-test.ts')).sendTest(runtime, tools, test);
    return forward(runtime, message);
  }),
);
