import pLimit from 'p-limit';
import { createDirectory } from '../../lib/destinations/directory.ts';
import { systemNetwork } from '../../lib/destinations/net/network.ts';
import { createSenders } from '../../lib/destinations/senders.ts';
import { createDestinations } from '../../lib/store/destinations.ts';
import { createSecretReader } from '../../lib/store/secrets.ts';
import { createTable } from '../../lib/store/table.ts';

export const nthTenant = (index) => ({ organisationId: `many-${index}`, projectId: 'yard' });

// As a program: delivers once to each tenant's destination, as the forwarder does, and prints its peak memory.
if (import.meta.main) {
  const { outputs, aws, count } = JSON.parse(process.argv[2]);
  const directory = createDirectory([], createDestinations(createTable(outputs.TableName, aws)));
  const destinationKey = createSecretReader(outputs.DestinationKeysSecret, aws);
  const senderFor = createSenders([], directory, { destinationKey, network: systemNetwork(true) });
  const outcomes = await pLimit(10).map(Array(count).keys(), async (index) => {
    const sender = await senderFor(await directory.find({ operation: 'stored' }, nthTenant(index)));
    return (await sender.deliver({ executionId: 'wfx', traceparent: '00', body: Buffer.from('{}') })).outcome;
  });
  const delivered = outcomes.filter((outcome) => outcome === 'delivered').length;
  console.log(JSON.stringify({ delivered, peakMb: Math.round(process.resourceUsage().maxRSS / 1024) }));
}
