import { ListQueuesCommand, SQSClient } from '@aws-sdk/client-sqs';
import { expect, onTestFinished, test } from 'vitest';
import { startCloud } from '../../lib/local/cloud.ts';
import { localAws } from '../../lib/local/identity.ts';
import { folderWith } from '../support/files.ts';

test('calls that arrive together each get a turn of the event loop, so a new connection waits behind few', async () => {
  const folder = folderWith({});
  const cloud = await startCloud(folder.path, { inMemory: true });
  onTestFinished(() => cloud.stop().finally(folder.remove));
  const sqs = new SQSClient(localAws(cloud.endpoint.url));
  const burst = () => Promise.all(Array.from({ length: 20 }, () => sqs.send(new ListQueuesCommand())));
  // It opens the connections.
  await burst();

  let inThisTurn = 0;
  const counts = [];
  cloud.endpoint.intercept(() => {
    counts.push(++inThisTurn);
    setImmediate(() => (inThisTurn = 0));
  });
  await burst();
  expect(counts).toHaveLength(20);
  // The next call's turn can begin just before the count is reset.
  expect(Math.max(...counts)).toBeLessThanOrEqual(2);
});
