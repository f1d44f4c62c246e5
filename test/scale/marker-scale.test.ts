import { BatchWriteItemCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import pLimit from 'p-limit';
import { expect, onTestFinished, test } from 'vitest';
import { hash } from '../../lib/contract/identities.ts';
import { createMarkerIndex } from '../../lib/media/marker-index.ts';
import { TENANT } from '../support/client.ts';
import { manual, startStack } from '../support/stack.ts';

const DAY = 86_400;
const FIRST = 1_790_208_000;
/** A hundred cameras with ten markers a day each, so every thousand markers add a day. */
const markerAt = (index) => ({
  device: `camera-${index % 100}`,
  name: 'person',
  start: FIRST + Math.floor(index / 100) * (DAY / 10),
});
const range = (from, to, step = 1) => Array.from({ length: (to - from) / step }, (_, index) => from + index * step);

test("one camera's day takes as many reads among 100,000 markers as among 1,000", { timeout: 600_000 }, async () => {
  const stack = await startStack({ workflows: { definitions: { none: manual() } } });
  onTestFinished(stack.stop);
  const dynamodb = new DynamoDBClient(stack.aws);
  const { TableName } = stack.outputs;

  /** Only the rows that a search by device could read are written, in batches, which keeps this test short. */
  async function addMarkers(from, to) {
    const rows = [];
    const index = createMarkerIndex({ put: async (row) => rows.push(row) });
    for (const at of range(from, to)) await index.add(TENANT, `marker#${hash(String(at))}`, markerAt(at));
    const writes = rows
      .filter((_, position) => position % 2 === 0)
      .map(({ pk, sk }) => ({ PutRequest: { Item: { pk: { S: pk }, sk: { S: sk } } } }));
    await pLimit(4).map(range(0, writes.length, 25), (start) =>
      dynamodb.send(new BatchWriteItemCommand({ RequestItems: { [TableName]: writes.slice(start, start + 25) } })),
    );
  }

  /** The calls of one search, with the items that the emulator reads for each. */
  async function readsOfSearch() {
    const before = stack.calls.length;
    const { body } = await stack.request('GET', `/markers?device=camera-7&from=${FIRST}&to=${FIRST + DAY}`);
    expect(body.markers.map(({ startTimestamp }) => startTimestamp)).toEqual(range(FIRST, FIRST + DAY, DAY / 10));
    const calls = stack.calls.slice(before).filter(({ service }) => service === 'dynamodb');
    return Promise.all(calls.map(async (call) => [call.operation, await itemsReadBy(call)]));
  }

  async function itemsReadBy({ operation, input, body }) {
    if (operation === 'BatchGetItem') return input.RequestItems[TableName].Keys.length;
    const headers = {
      'x-amz-target': `DynamoDB_20120810.${operation}`,
      'content-type': 'application/x-amz-json-1.0',
      'x-amz-date': '20260101T000000Z',
      authorization: 'AWS4-HMAC-SHA256 Credential=local/, SignedHeaders=host, Signature=0',
    };
    return (await (await fetch(stack.aws.endpoint, { method: 'POST', headers, body })).json()).ScannedCount;
  }

  for (const at of range(7, 1007, 100)) {
    const { device, name, start } = markerAt(at);
    const entry = { id: `marker#${hash(String(at))}`, value: { deviceId: device, name, startTimestamp: start } };
    await stack.stores.media.upsert({ tenant: TENANT, key: 'a.mp4' }, { ...entry, shared: true }, 1, {});
  }
  await addMarkers(0, 1000);
  const amongFew = await readsOfSearch();
  expect(amongFew.slice(-2)).toEqual([
    ['Query', 10],
    ['BatchGetItem', 10],
  ]);
  await addMarkers(1000, 100_000);
  expect(await readsOfSearch()).toEqual(amongFew);
});
