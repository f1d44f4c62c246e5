import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hash } from '../../lib/contract/identities.ts';
import { continueErasures } from '../../lib/engine/erasure.ts';
import { placeOf } from '../../lib/media/entries.ts';
import { tenantKey } from '../../lib/platform/layout.ts';
import { createTable } from '../../lib/platform/table.ts';
import { cli } from '../support/cli.ts';
import { handOff } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, startStack, webhooks } from '../support/stack.ts';
import { blocksWith, storedTexts, storedWith } from '../support/stored-text.ts';
import { until } from '../support/until.ts';

const DAY = 86_400_000;
let stack;
let receiver;
let config;

beforeAll(async () => {
  // The door's endpoint refuses every invocation, and quotes it.
  receiver = await startReceiver(({ invocation }, response) => {
    if (invocation.stage.operation === 'door')
      response.writeHead(400, { 'content-type': 'text/plain' }).end(`no ${invocation.media.key}`);
  });
  const forwarder = webhooks(receiver.url, { ask: {}, door: {} });
  forwarder.bindings.push({ operation: 'pulled', selfService: true });
  const definitions = {
    ask: manual({ operation: 'ask' }),
    busy: manual({ operation: 'ask' }, { operation: 'pulled' }, { operation: 'inside' }, { operation: 'door' }),
    own: manual({ operation: 'pulled' }),
    trial: manual({ operation: 'ask' }, after('door', 'ask')),
  };
  config = { workflows: { definitions }, services: { inside: {} }, forwarder, retention: { blocks: '90d' } };
  stack = await startStack(config);
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const argsFor = ({ tenant }, command) => [
  ...[...command.split(' '), '--json', '--data-dir', stack.folder.file('data')],
  ...['--organisation', tenant.organisationId, '--project', tenant.projectId],
];
async function stagewire(who, command) {
  const { code, stdout, stderr } = await cli(argsFor(who, command));
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}
const get = async (who, path) => (await stack.request('GET', path, who)).body;
const unique = (stem) => `${stem}-${randomUUID()}`;

async function answer(who, runId, text) {
  await receiver.first(runId);
  expect((await stack.callback(runId, 'ask', { payload: { blocks: blocksWith(text) } }, who)).status).toBe(202);
  await stack.ended(runId, who);
}

/** A recording whose key, inputs and blocks all hold its own text. */
async function recorded(who, stem) {
  const key = unique(stem);
  const runId = await stack.launch('ask', { key, inputs: { text: key.repeat(100) } }, who);
  await answer(who, runId, key);
  return { key, runId };
}

const isPutOf = (text) => (call) => call.operation === 'PutObject' && call.body.includes(text);

/** Holds back the first call that `matches`, until `release`. */
function holding(matches) {
  const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const remove = stack.intercept((call) => {
    if (!matches(call)) return undefined;
    remove();
    reached.resolve();
    return released.promise;
  });
  return { reached: reached.promise, release: () => released.resolve() };
}

// These wait for the same few seconds, so they run side by side.
describe.concurrent('beside traffic', () => {
  test('an erasure leaves no text of its recording, whatever was under way, and its neighbours whole', async ({
    expect,
  }) => {
    const who = await stack.newTenant();
    await stack.request('PUT', '/destinations/pulled', { ...who, body: { provider: 'pull' } });
    const neighbour = await recorded(who, 'stays');
    const whole = () => Promise.all([get(who, `/media?key=${neighbour.key}`), get(who, '/markers')]);
    const before = await whole();
    const { key } = await recorded(who, 'goes');
    const stranger = await stack.newTenant();
    await stack.launch('ask', { key: neighbour.key }, stranger);

    const open = await stack.launch('busy', { key }, who);
    await until(async () => (await stack.run(open, who)).stages[1].held);
    await until(async () => (await storedWith(stack, `no ${key}`)).some((text) => text.includes('dest#')));
    const dispatch = JSON.parse((await stack.take(stack.stageQueueUrls.inside)).Body);
    const { launched } = await stagewire(who, `runs replay --key ${key} --workflow ask --deliver ask`);
    await receiver.first(launched[0].runId);
    const isPut = (suffix) => isPutOf(`${key}-${suffix}`);
    const [result, blocks] = [
      holding(isPut('late')),
      holding((call) => isPut('trial')(call) && stack.functionOf(call) === 'engine'),
    ];
    const late = stack.callback(open, 'ask', { result: { text: `${key}-late`.repeat(100) } }, who);
    await stack.callback(launched[0].runId, 'ask', { payload: { blocks: blocksWith(`${key}-trial`) } }, who);
    await Promise.all([result.reached, blocks.reached]);

    expect(await stack.request('DELETE', `/media?key=${key}`, who)).toMatchObject({ status: 202, body: { runs: 3 } });
    result.release();
    blocks.release();
    await late;
    await stack.enqueue({ ...dispatch, results: { inside: {} } });
    await until(() => stack.logs.some((line) => line.includes('reply to an erased run dropped')));
    expect((await stack.callback(open, 'ask', { result: {} }, who)).status).toBe(404);

    await expect.poll(() => storedWith(stack, key.slice(5)), { interval: 500 }).toEqual([]);
    expect((await storedWith(stack, open)).filter((text) => !/erasure#|purged#/.test(text))).toEqual([]);
    expect(await whole()).toEqual(before);
    expect((await get(who, `/media/url?key=${key}`)).code).toBe('recording_not_found');
    await stack.request('DELETE', `/media?key=${neighbour.key}`, stranger);
    expect(await whole()).toEqual(before);
  });

  test('an erasure drops a hand-off that was queued before, and keeps one that is sent afterwards', async ({
    expect,
  }) => {
    const who = await stack.newTenant();
    const key = unique('queued');
    const send = (sourceRef) =>
      stack.enqueue(handOff({ origin: 'manual', workflowId: 'ask', user: who.tenant, key, sourceRef }));
    const opensRun = ({ operation, body }) => operation === 'PutItem' && body.includes(key);
    const opening = holding(opensRun);
    await send('before');
    await opening.reached;
    await stack.request('DELETE', `/media?key=${key}`, who);
    // The next pass may take the run at any moment, so only its write shows that it was there.
    const opened = Promise.withResolvers();
    const remove = stack.local.cloud.endpoint.observe((call, status) => opensRun(call) && opened.resolve(status));
    opening.release();
    expect(await opened.promise.finally(remove)).toBe(200);
    await send('after');
    const sources = async () => (await get(who, `/workflows/runs?key=${key}`)).runs.map(({ sourceRef }) => sourceRef);
    await expect.poll(sources, { interval: 250 }).toEqual(['after']);
  });

  test('`media erase` finds its tenant, and takes what release 0.2 stored', async () => {
    const who = await stack.newTenant();
    const [key, other, tenant] = [unique('old'), unique('other'), tenantKey(who.tenant)];
    await stack.launch('ask', { key }, who);
    const table = createTable(stack.outputs.TableName, stack.aws);
    const id = `marker#${hash(key)}`;
    const marker = { name: 'old', deviceId: 'gate', startTimestamp: 1790258400, mediaKeys: [key] };
    const object = `blocks/${hash(tenant).slice(0, 32)}/${hash(key)}.json`;
    await stack.stores.objects.put(stack.outputs.DocumentsBucket, object, JSON.stringify(marker));
    await table.put({ pk: id, sk: tenant, document: `@99:${object}`, at: 5, mediaKeys: JSON.stringify([other, key]) });
    for (const each of [key, other]) await table.put({ pk: `media#${placeOf(who.tenant, each).recording}`, sk: id });

    const { stdout } = await cli(['media', 'erase', key, '--data-dir', stack.folder.file('data')]);
    expect(stdout).toContain('Erased 1 run and 1 block');
    expect(await storedWith(stack, key)).toEqual([]);
    expect((await get(who, `/media?key=${other}`)).markers).toEqual([{ ...marker, mediaKeys: [other] }]);
  });

  test('a purge leaves no text of its tenant, whatever was under way, and its neighbour whole', async () => {
    const [who, neighbour] = [await stack.newTenant(), await stack.newTenant()];
    const stays = await recorded(neighbour, 'stays');
    const before = await get(neighbour, `/media?key=${stays.key}`);
    const { key } = await recorded(who, 'purged');
    await stack.request('DELETE', '/media?key=erased-earlier', who);
    const open = await stack.launch('ask', { key }, who);
    const [{ runId }] = (await stagewire(who, 'runs replay --workflow ask --deliver ask')).launched;
    await Promise.all([receiver.first(open), receiver.first(runId)]);
    const result = holding(isPutOf(`${key}-late`));
    const blocks = holding((call) => isPutOf(`${key}-trial`)(call) && stack.functionOf(call) === 'engine');
    const late = stack.callback(open, 'ask', { result: { text: `${key}-late`.repeat(100) } }, who);
    await stack.callback(runId, 'ask', { payload: { blocks: blocksWith(`${key}-trial`) } }, who);
    await Promise.all([result.reached, blocks.reached]);

    const purge = stagewire(who, 'tenants purge --yes');
    await until(async () => (await stack.stores.runs.withId(open)).length === 0);
    result.release();
    blocks.release();
    await Promise.all([late, purge]);
    expect(await storedWith(stack, key, who.tenant.organisationId, tenantKey(who.tenant))).toEqual([]);
    expect(await get(neighbour, `/media?key=${stays.key}`)).toEqual(before);
  });

  test('a new key re-encrypts the stored destinations, while they are changed and delivered to', async () => {
    const who = await stack.newTenant();
    const change = (method, body) => stack.request(method, '/destinations/pulled', { ...who, body });
    await change('PUT', { provider: 'webhook', url: receiver.url });
    let rotation;
    const rotating = cli(['destinations', 'rotate-key', '--json', '--data-dir', stack.folder.file('data')]).then(
      (ended) => {
        rotation = ended;
      },
    );
    for (let turn = 0, isLast = false; !isLast; turn++) {
      isLast = rotation !== undefined;
      expect((await change('PATCH', { timeout: `${turn + 5}s` })).status).toBe(200);
      await receiver.first(await stack.launch('own', {}, who));
      await Promise.race([rotating, sleep(500)]);
    }
    expect(JSON.parse(rotation.stdout)).toMatchObject({ keyId: 'k2', unreadable: [] });
    expect(await storedWith(stack, '"sealed":"k1.')).toEqual([]);
  });

  test('a replay is a trial, and discarding it leaves the markers and detections as they were', async () => {
    const who = await stack.newTenant();
    const { key } = await recorded(who, 'live');
    const label = unique('v2');
    const state = () => Promise.all([get(who, `/media?key=${key}`), get(who, '/markers'), get(who, '/workflows/runs')]);
    const before = await state();

    const command = `runs replay --key ${key} --workflow trial --label ${label}`;
    for (const [flags, cause] of [
      ['', '--deliver is missing; "trial" forwards ask, door'],
      [' --dry-run --deliver dor', 'names "dor"'],
    ]) {
      expect(await cli(argsFor(who, command + flags))).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(cause),
      });
    }
    const [{ runId }] = (await stagewire(who, `${command} --deliver ask`)).launched;
    await answer(who, runId, label);
    expect(await stack.run(runId, who)).toMatchObject({
      ...{ origin: 'replay', replay: label },
      stages: [{ state: 'resolved' }, { state: 'skipped', reason: 'this replay does not deliver door' }],
    });
    expect(receiver.of(runId).map(({ headers }) => headers['stagewire-origin'])).toEqual(['replay']);

    const media = await get(who, `/media?key=${key}`);
    expect(media.description).toBe(before[0].description);
    expect(media.detections.map(({ replay }) => replay).sort()).toEqual([label, undefined]);
    expect((await get(who, '/markers?name=shared')).markers).toHaveLength(2);
    expect(await get(who, '/markers?replay=none')).toEqual(before[1]);
    expect((await get(who, `/markers?replay=${label}&device=gate`)).markers).toMatchObject([
      { replay: label },
      { replay: label },
    ]);
    expect((await stagewire(who, 'replays list')).replays).toMatchObject([{ label, recordings: 1 }]);

    expect(await stagewire(who, `replays discard ${label}`)).toMatchObject({ runs: 1, blocks: 3 });
    expect(await state()).toEqual(before);
    expect((await storedWith(stack, label)).filter((text) => !text.includes('erasure#'))).toEqual([]);
  });
});

test('a replay that delivers nothing calls nobody', async () => {
  const who = await stack.newTenant();
  await recorded(who, 'quiet');
  const [{ runId }] = (await stagewire(who, 'runs replay --workflow trial --deliver none')).launched;
  expect(await stack.ended(runId, who)).toMatchObject({ state: 'noResult', replay: 'replay' });
});

test('an erasure that has gone quiet leaves no item of its own', async () => {
  const left = () => storedWith(stack, '"erasure#');
  expect(await left()).not.toEqual([]);
  await expect.poll(() => continueErasures(stack.stores, Date.now() + DAY, () => true).then(left)).toEqual([]);
});

test('a marker outlives its runs: its video plays, and a launch by hand knows its time', async () => {
  const who = await stack.newTenant();
  const { key, runId } = await recorded(who, 'known');
  const launch = async () => stack.run(await stack.launch('ask', { key, recordingTimestamp: undefined }, who), who);
  const second = await launch();
  expect(second.recordingTimestamp).toBe(1790258400);
  const table = createTable(stack.outputs.TableName, stack.aws);
  for (const id of [runId, second.runId]) await table.remove({ pk: `run#${id}`, sk: tenantKey(who.tenant) });
  expect(await get(who, `/media/url?key=${key}`)).toHaveProperty('signedUrl');
  expect((await launch()).recordingTimestamp).toBe(1790258400);
});

test('markers delete takes what matches from every recording, and nothing else', async () => {
  const who = await stack.newTenant();
  const [a, b] = [await recorded(who, 'a'), await recorded(who, 'b')];
  expect((await cli(argsFor(who, 'markers delete'))).code).toBe(2);
  expect(await stagewire(who, 'markers delete --name shared --dry-run')).toMatchObject({ markers: 1 });
  expect(await stagewire(who, 'markers delete --name shared')).toMatchObject({ markers: 1 });
  expect((await get(who, '/markers')).markers.map(({ name }) => name).sort()).toEqual([a.key, b.key]);
  expect((await storedTexts(stack)).filter((text) => /^blocks.*"shared"/.test(text) && text.includes(a.key))).toEqual(
    [],
  );
});

test('a marker of many recordings stays until the last of them goes', async () => {
  const { tenant } = await stack.newTenant();
  const { media, removal } = stack.stores;
  const [id, keys] = [`marker#${hash('many')}`, Array.from({ length: 52 }, (_, index) => `many-${index}`)];
  for (const [at, key] of keys.entries()) {
    const value = { deviceId: 'gate', name: 'many', startTimestamp: 1790258400, mediaKeys: [key] };
    await media.upsert({ tenant, key }, { id, value, shared: true }, at + 1, {});
  }
  const erase = (key) => removal.erase({ ...placeOf(tenant, key), at: Date.now() }, () => true);
  for (const key of keys.slice(1).reverse()) await erase(key);
  expect(await media.readShared(tenant, [id])).toMatchObject([
    { mediaKeys: ['many-0'], document: expect.stringContaining('many-0') },
  ]);
  await erase(keys[0]);
  expect(await storedWith(stack, hash('many'), 'many-')).toEqual([]);
});

test('retry, cancel, replay, erasure, secrets and a video each leave an audit line', async () => {
  const who = await stack.newTenant();
  const key = unique('audited');
  const runId = await stack.launch('ask', { key }, who);
  const run = `/workflows/runs/${runId}`;
  for (const retry of [
    () => stack.request('POST', `${run}/stages/ask/retry`, who),
    () => stagewire(who, `runs retry ${runId}`),
  ]) {
    await stack.request('POST', `${run}/stages/ask/failure`, { ...who, body: { reason: 'no' } });
    await retry();
  }
  await stack.request('POST', `${run}/cancel`, who);
  const { launched } = await stagewire(who, 'runs replay --workflow ask --deliver ask');
  await stagewire(who, `runs cancel ${launched[0].runId}`);
  await get(who, `/media/url?key=${key}`);
  await stack.request('DELETE', `/media?key=${key}`, who);
  await cli(['secrets', 'set', 'AUDITED', '--data-dir', stack.folder.file('data')], { input: 'hush-hush' });
  const isOwn = (line) =>
    line.includes('"audit"') && (line.includes(who.tenant.organisationId) || line.includes('AUDITED'));
  await expect
    .poll(() =>
      stack.logs
        .filter(isOwn)
        .map((line) => JSON.parse(line).action)
        .sort(),
    )
    .toEqual([
      'media.erased',
      'media.urlSigned',
      'run.cancelled',
      'run.cancelled',
      'run.replayed',
      'run.retried',
      'run.retried',
      'secret.set',
    ]);
  expect(stack.logs.join()).not.toContain('hush-hush');
});

test('expired blocks are in no answer, and leave no row or object behind', async () => {
  const who = await stack.newTenant();
  const { key } = await recorded(who, 'expiring');
  const left = async () => (await storedTexts(stack)).filter((text) => /^blocks\/|"(media|markers?|slots)#/.test(text));
  await stack.stores.removal.sweepExpired(Date.now() + 89 * DAY, () => true);
  expect((await get(who, '/markers')).markers).toHaveLength(2);

  const stopped = stack.intercept((call) =>
    stack.functionOf(call) === 'sweeper'
      ? { refuse: { name: 'ValidationException', message: 'no', status: 400 } }
      : undefined,
  );
  const file = stack.folder.write('shorter.yaml', { ...config, retention: { runs: '1s', blocks: '1s' } });
  const apply = async (...flags) =>
    JSON.parse(
      (await cli(['media', 'apply-retention', '-c', file, '--json', '--data-dir', stack.folder.file('data'), ...flags]))
        .stdout,
    );
  const { changed } = await apply('--dry-run');
  expect([changed > 4, (await apply()).changed]).toEqual([true, changed]);
  await expect.poll(() => get(who, `/media?key=${key}`)).toEqual({ key, markers: [], detections: [], artifacts: [] });
  expect(await get(who, '/markers')).toEqual({ markers: [], nextCursor: null });
  expect(await left()).not.toEqual([]);
  stopped();
  await expect.poll(left, { interval: 500 }).toEqual([]);
});
