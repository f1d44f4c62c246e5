import pLimit from 'p-limit';
import { createDirectory } from '../../lib/destinations/directory.ts';
import { systemNetwork } from '../../lib/destinations/net/network.ts';
import { createSenders } from '../../lib/destinations/senders.ts';
import { createDestinations } from '../../lib/destinations/store.ts';
import { createSecretReader } from '../../lib/platform/secrets.ts';
import { createTable } from '../../lib/platform/table.ts';
import { peakMb } from './peak-memory.mjs';

export const nthTenant = (index) => ({ organisationId: `many-${index}`, projectId: 'yard' });

/** Delivers once to each tenant's destination, as the forwarder does, and prints the peak memory of its process. */
export async function handler({ outputs, aws, count }) {
  const directory = createDirectory([], createDestinations(createTable(outputs.TableName, aws)));
  const destinationKey = createSecretReader(outputs.DestinationKeysSecret, aws);
  const senderFor = createSenders([], directory, { destinationKey, network: systemNetwork(true) });
  const outcomes = await pLimit(10).map(Array(count).keys(), async (index) => {
    const sender = await senderFor(await directory.find({ operation: 'stored' }, nthTenant(index)));
    return (await sender.deliver({ executionId: 'wfx', traceparent: '00', body: Buffer.from('{}') })).outcome;
  });
  const delivered = outcomes.filter((outcome) => outcome === 'delivered').length;
  console.log(JSON.stringify({ delivered, peakMb: peakMb() }));
}
