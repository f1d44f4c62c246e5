import type { Listing } from '../../destinations/directory.ts';
import { createMonitor, type Monitor } from '../../destinations/monitor.ts';
import type { createSenders, Sender } from '../../destinations/senders.ts';
import type { Runtime } from '../runtime.ts';

export interface ForwarderRuntime extends Runtime {
  readonly callbackBaseUrl: string;
  readonly monitor: Monitor;
  readonly tools: Parameters<typeof createSenders>[2];
  senderFor(listing: Listing): Promise<Sender>;
}

export function reportingMonitor(runtime: Runtime): Monitor {
  return createMonitor(runtime, ({ name, tenant }, { downAt, recentFailures: [last] }) => {
    const fields = { destination: name, ...tenant };
    if (downAt === undefined) runtime.log.info('destination is up', fields);
    else runtime.log.warn('destination is down', { ...fields, error: last?.error });
  });
}
