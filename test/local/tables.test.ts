import { CreateTableCommand, DynamoDBClient, PutItemCommand, ScanCommand } from '@aws-sdk/client-dynamodb';
import internals from 'dynalite/db/index.js';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listen } from '../../lib/local/http.ts';
import { localAws } from '../../lib/local/identity.ts';
import { startTables } from '../../lib/local/tables.ts';
import { folderWith } from '../support/files.ts';

const TableName = 'things';
const keyed = (AttributeName) => [{ AttributeName, KeyType: 'HASH' }];
const TABLE = {
  TableName,
  BillingMode: 'PAY_PER_REQUEST',
  AttributeDefinitions: ['pk', 'due'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
  KeySchema: keyed('pk'),
  GlobalSecondaryIndexes: [{ IndexName: 'due', KeySchema: keyed('due'), Projection: { ProjectionType: 'KEYS_ONLY' } }],
};

async function withTables(path, lagMs, use) {
  const server = await startTables(path, lagMs);
  const dynamodb = new DynamoDBClient(localAws(await listen(server, 0)));
  try {
    return await use(dynamodb);
  } finally {
    dynamodb.destroy();
    await new Promise((resolve) => server.close(resolve));
  }
}

/** From now on a write reaches the indexes and not its item, as when the process is killed between the two. */
function cutWritesShort() {
  const { updateIndexes, validationError } = internals;
  const cut = vi
    .spyOn(internals, 'updateIndexes')
    .mockImplementation((store, table, before, after, done) =>
      updateIndexes(store, table, before, after, () => done(validationError('killed'))),
    );
  onTestFinished(() => cut.mockRestore());
}

test.each([0, 500])('with a lag of %i ms, an index agrees with its table after a kill in mid-write', async (lagMs) => {
  const folder = folderWith({});
  onTestFinished(folder.remove);
  await withTables(folder.path, lagMs, async (dynamodb) => {
    const put = (pk, due?) =>
      dynamodb.send(new PutItemCommand({ TableName, Item: { pk: { S: pk }, ...(due && { due: { S: due } }) } }));
    await dynamodb.send(new CreateTableCommand(TABLE));
    await expect.poll(() => put('whole', 'soon')).toBeDefined();
    await Promise.all([put('moved', 'soon'), put('cleared', 'soon'), put('never due')]);
    cutWritesShort();
    for (const [pk, due] of [['new', 'soon'], ['moved', 'later'], ['cleared']])
      await expect(put(pk, due)).rejects.toThrow('killed');
  });

  const { Items } = await withTables(folder.path, lagMs, (dynamodb) =>
    dynamodb.send(new ScanCommand({ TableName, IndexName: 'due' })),
  );
  expect(Items.map(({ pk, due }) => `${pk.S} ${due.S}`).sort()).toEqual(['cleared soon', 'moved soon', 'whole soon']);
});

test('a table that another command has open is refused in words', async () => {
  const folder = folderWith({});
  onTestFinished(folder.remove);
  await withTables(folder.path, 0, () =>
    expect(startTables(folder.path, 0)).rejects.toMatchObject({
      code: 'in_use',
      message: expect.stringContaining(`another command is using ${folder.path}`),
    }),
  );
});
