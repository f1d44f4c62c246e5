import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { callPump } from '../../lib/delivery/backlog.ts';
import { LONGEST_WAIT } from '../../lib/delivery/policy.ts';
import { createDrain } from '../../lib/delivery/pump/drain.ts';
import { openKeeper } from '../../lib/delivery/pump/keeper.ts';
import { latestWake, TURN, takeTurn } from '../../lib/delivery/pump/turn.ts';
import { rowKey } from '../../lib/delivery/rows.ts';
import { deleteDestination, putDestination } from '../../lib/destinations/settings/manage.ts';
import { createSecretReader } from '../../lib/platform/secrets.ts';
import { createTable } from '../../lib/platform/table.ts';
import { selfService, startStack } from '../support/stack.ts';

// Delivery's items on the table's emulator, with no function at work.

let stack;
let stores;
let tools;

beforeAll(async () => {
  stack = await startStack({ forwarder: selfService({ ask: {} }) });
  await stack.live.stop();
  ({ stores } = stack);
  tools = { ...stores, destinationKey: createSecretReader(stack.outputs.DestinationKeysSecret, stack.aws) };
});
afterAll(() => stack?.stop());

const ID = 'a'.repeat(24);
const addressOf = (organisationId, projectId = 'yard') => ({ tenant: { organisationId, projectId }, operation: 'ask' });
const set = async (address) => (await putDestination(tools, address, { provider: 'pull' })).listing;

function useClock() {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  return (milliseconds) => vi.setSystemTime(Date.now() + milliseconds);
}

describe("a pump's lease", () => {
  const take = (share) => takeTurn(stores, share, Date.now() + 210_000);

  test('goes to one of ten that ask at once', async () => {
    await callPump(stores, 'contested', ID, 0, {});
    expect((await Promise.all(Array.from({ length: 10 }, () => take('contested')))).filter(Boolean)).toHaveLength(1);
  });

  test('takes one call when it is free, and is not given for a share that has no roster', async () => {
    await callPump(stores, 'free', ID, 0, {});
    let calls = 0;
    onTestFinished(stack.intercept(() => void calls++));
    expect([(await take('free')).followsCrash, calls]).toEqual([false, 1]);
    expect([await take('absent'), (await stores.rosters.getAll(['absent']))[0].lease]).toEqual([undefined, undefined]);
  });

  test('goes to one of ten that find it lapsed', async () => {
    const pass = useClock();
    await callPump(stores, 'lapsed', ID, 0, {});
    await take('lapsed');
    pass(20_000);
    const turns = (await Promise.all(Array.from({ length: 10 }, () => take('lapsed')))).filter(Boolean);
    expect(turns.map(({ followsCrash }) => followsCrash)).toEqual([true]);
  });

  test('is taken over only after its last request must have ended, and its old holder then starts none', async () => {
    const pass = useClock();
    await callPump(stores, 'frozen', ID, 0, {});
    const frozen = await take('frozen');
    const lastDeadline = (await frozen.startBy(120_000)) + 120_000;
    pass(lastDeadline - Date.now());
    expect(await take('frozen')).toBeUndefined();
    pass(10_000);
    expect((await take('frozen')).followsCrash).toBe(true);
    await frozen.renew();
    expect([frozen.isLost, await frozen.startBy(10)]).toEqual([true, undefined]);
  });

  test("a holder that froze before its first write cannot undo its successor's", async () => {
    const pass = useClock();
    const listing = { id: 'c'.repeat(24), name: 'rare', rateLimit: 0.01 };
    async function startRequest() {
      const keeper = await openKeeper(stores, listing, (await take('fenced')).startedAt);
      keeper.observe({ kind: 'started', row: 'any' });
      return keeper;
    }
    await callPump(stores, 'fenced', listing.id, 0, {});
    const frozen = await startRequest();
    pass(200_000);
    const successor = await startRequest();
    await successor.save();
    await frozen.save();
    expect((await stores.states.get(listing)).flow.bookedAt).toBe(successor.flow.bookedAt);
  });

  test('is not given up over a notice that its holder has not seen', async () => {
    await callPump(stores, 'busy', ID, 0, {});
    const turn = await take('busy');
    await callPump(stores, 'busy', ID, 0, { held: 1 });
    expect(await turn.release(turn.roster, Date.now() + 60_000)).toBe(false);
    await turn.renew();
    expect(await turn.release(turn.roster, Date.now() + 60_000)).toBe(true);
    // The wake that is a minute off has replaced all earlier ones.
    expect(await take('busy')).toBeUndefined();
  });

  test('a turn that is over does not keep looking at rows that it may not start', async () => {
    const pass = useClock();
    const listing = { id: 'b'.repeat(24), name: 'hanging', provider: 'webhook', timeoutMs: 120_000 };
    await callPump(stores, 'over', listing.id, 0, {});
    const turn = await take('over');
    pass(TURN + 1);
    const drain = createDrain({ ...stores, directory: { get: async () => listing } }, turn, listing.id, () => {});
    await drain.advance(turn.roster.entries.get(listing.id));
    expect([drain.nextAt - Date.now(), drain.isDropped]).toEqual([LONGEST_WAIT, false]);
  });
});

test.each([
  [2500, 2],
  [4970, 5],
  [4700, 4],
  [59_100, 60],
  [300_000, 301],
])('a pump that has %d ms to wait is woken after %d s', (waitMs, seconds) => {
  expect(Math.floor((latestWake(1000 + waitMs, 1000) - 1000) / 1000)).toBe(seconds);
});

describe("a destination's state", () => {
  test('is clean in its next life, and takes no write from the last', async () => {
    const first = await set(addressOf('reborn'));
    await stores.states.change(first, { set: { pausedAt: Date.now() } });
    await deleteDestination(tools, addressOf('reborn'));
    const second = await set(addressOf('reborn'));
    expect((await stores.states.get(second)).pausedAt).toBeUndefined();
    await stores.states.begin(second);
    expect(await stores.states.change(first, { set: { pausedAt: Date.now() } })).toBeUndefined();
    expect(await stores.states.troubled('paused')).toEqual([]);
  });

  test('does not return after a purge', async () => {
    const listing = await set(addressOf('purged', '*'));
    await stores.states.touch(listing, 'lastClaimAt');
    await stores.destinations.erase(listing.id);
    await stores.states.change(listing, { set: { lastDeliveredAt: Date.now() } });
    const where = { text: '#pk = :pk', values: { pk: `dest#${listing.id}` } };
    expect((await createTable(stack.outputs.TableName, stack.aws).query({ where })).items).toEqual([]);
  });

  test('refuses the flow of a pump that has been replaced', async () => {
    const write = (fence) => stores.states.change({ id: ID }, { pumped: { flow: { breaker: {} }, heard: {}, fence } });
    expect([(await write(2))?.fence, await write(1)]).toEqual([2, undefined]);
  });
});

test('of 110 destinations that an organisation sets at once it gets 100, and a delete makes room', async () => {
  const projects = Array.from({ length: 110 }, (_, index) => addressOf('greedy', `p${index}`));
  const answers = await Promise.allSettled(projects.map(set));
  expect(answers.flatMap(({ reason }) => reason?.code ?? [])).toEqual(Array(10).fill('limit_reached'));
  await deleteDestination(tools, projects[answers.findIndex(({ value }) => value)]);
  await set(addressOf('greedy', 'late'));
  await expect(set(addressOf('greedy', 'later'))).rejects.toThrow('limit of 100 destinations');
});

describe('claims', () => {
  const tenantOf = (projectId) => ({ organisationId: 'acme', projectId });
  const runIdsFor = async (id, projectId) =>
    (await stores.backlog.pullable(id, tenantOf(projectId), 'ask', 5)).map(({ runId }) => runId);
  function add(id, projectId, runId, time) {
    const waiting = { tenant: tenantOf(projectId), runId, operation: 'ask', round: 1, heldAt: time };
    return stores.backlog.put(id, { ...waiting, key: rowKey(waiting, time, true) }, Date.now() + 60_000);
  }

  test("an idle project's reads none of its siblings' rows", async () => {
    for (let n = 0; n < 30; n++) await add('crowded', 'busy', `busy${n}`, n);
    const queries = [];
    onTestFinished(stack.intercept(({ operation, input }) => void (operation === 'Query' && queries.push(input))));
    expect([await runIdsFor('crowded', 'idle'), queries.length]).toEqual([[], 1]);
  });

  test("an organisation's finds a project's work behind its siblings' back-offs", async () => {
    for (let n = 0; n < 60; n++) await add('mixed', `p${n % 6}`, `later${n}`, Date.now() + 60_000);
    await add('mixed', 'quiet', 'ready', 1);
    for (let tries = 0; tries < 10; tries++) expect(await runIdsFor('mixed', '*')).toEqual(['ready']);
  });

  test('ten of an organisation wait at once, over all its projects', async () => {
    const enter = (projectId) => stores.waitingClaims.enter(tenantOf(projectId), Date.now() + 60_000);
    const places = (await Promise.all(Array.from({ length: 30 }, (_, n) => enter(`p${n}`)))).filter(Boolean);
    expect(places).toHaveLength(10);
    await places[0][Symbol.asyncDispose]();
    expect([Boolean(await enter('p1')), await enter('p2')]).toEqual([true, undefined]);
  });
});

test('a batch of reads goes on for as long as it makes progress', async () => {
  const table = createTable(stack.outputs.TableName, stack.aws);
  const keys = Array.from({ length: 24 }, (_, n) => ({ pk: 'large', sk: String(n) }));
  for (const key of keys) await table.put({ ...key, pad: 'x'.repeat(390_000) });
  let rounds = 0;
  onTestFinished(stack.intercept(({ operation }) => void (operation === 'BatchGetItem' && rounds++)));
  expect([(await table.getAll(keys)).map(({ sk }) => sk), rounds > 6]).toEqual([keys.map(({ sk }) => sk), true]);
});
