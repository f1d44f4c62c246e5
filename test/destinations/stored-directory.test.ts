import { expect, test } from 'vitest';
import { storedDestinationId } from '../../lib/destinations/store.ts';
import { createStoredDirectory } from '../../lib/destinations/stored-directory.ts';

const addressOf = (projectId) => ({ tenant: { organisationId: 'acme', projectId }, operation: 'ask' });
const [PROJECT, ORGANISATION] = ['yard', '*'].map((projectId) => storedDestinationId(addressOf(projectId)));

function directoryOf(...ids) {
  const table = { ids, reads: 0 };
  const itemOf = (id) => ({ contents: table.ids.includes(id) && { head: `{"id":"${id}"}`, shown: '{}', sealed: '' } });
  const { get, find } = createStoredDirectory({
    async get(wanted) {
      table.reads++;
      return wanted.map(itemOf);
    },
  });
  return { table, get, found: async (fresh?) => (await find(addressOf('yard'), fresh)).listing.id };
}

test("a project's destination that was just read is found without another call", async () => {
  const { table, get, found } = directoryOf(PROJECT, ORGANISATION);
  await get(PROJECT);
  expect([await found(), table.reads]).toEqual([PROJECT, 1]);
});

test("an organisation's that was just read does not hide the project's", async () => {
  const { get, found } = directoryOf(PROJECT, ORGANISATION);
  await get(ORGANISATION);
  expect(await found()).toBe(PROJECT);
});

test('a deletion that a fresh lookup has seen stays seen', async () => {
  const { table, get, found } = directoryOf(PROJECT, ORGANISATION);
  await get(PROJECT);
  table.ids = [ORGANISATION];
  expect([await found(true), await found()]).toEqual([ORGANISATION, ORGANISATION]);
});
