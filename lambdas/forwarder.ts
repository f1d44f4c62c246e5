import type { SQSEvent } from 'aws-lambda';
import { systemNetwork } from '../lib/destinations/net/network.ts';
import { createSenders } from '../lib/destinations/senders.ts';
import { forwardBatch } from '../lib/functions/forwarder/batch.ts';
import { type ForwarderRuntime, reportingMonitor } from '../lib/functions/forwarder/runtime.ts';
import {
  destinationKeyFromEnvironment,
  runtimeFromEnvironment,
  secretFromEnvironment,
} from '../lib/functions/runtime.ts';
import { optionalNumber, variable } from '../lib/platform/variables.ts';
import { sharingCalls } from '../lib/runs/shared-calls.ts';

const base = runtimeFromEnvironment();
const tools = {
  secret: secretFromEnvironment('secrets'),
  destinationKey: destinationKeyFromEnvironment(),
  network: systemNetwork(optionalNumber('allowLoopback') === 1),
};
const runtime: ForwarderRuntime = {
  ...base,
  tools,
  monitor: reportingMonitor(base),
  callbackBaseUrl: base.config.callbackBaseUrl ?? variable('apiUrl'),
  senderFor: createSenders(base.config.destinations, base.directory, tools),
};

export const handler = base.handler((event: SQSEvent, context) =>
  forwardBatch(sharingCalls(runtime, event.Records.length), event, context),
);
