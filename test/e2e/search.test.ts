import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { cli } from '../support/cli.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, startStack, webhooks } from '../support/stack.ts';

let stack;
let receiver;
beforeAll(async () => {
  receiver = await startReceiver();
  const definitions = { ask: manual({ operation: 'ask' }) };
  stack = await startStack({ workflows: { definitions }, forwarder: webhooks(receiver.url, { ask: {} }) });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const stagewire = (...args) => cli([...args, '--data-dir', stack.folder.file('data')]);

describe('marker search', () => {
  let own;
  let last;
  async function mark(deviceKey, markers, key) {
    const runId = await stack.launch('ask', { device: { deviceKey }, key, recordingTimestamp: 1 }, own);
    const blocks = markers.map(([name, startTimestamp]) => ({ type: 'marker', data: { name, startTimestamp } }));
    await stack.callback(runId, 'ask', { payload: { blocks } }, own);
    return (await stack.ended(runId, own)).runId;
  }
  const search = async (query) => (await stack.request('GET', `/markers?${query}`, own)).body;
  const starts = async (query) => (await search(query)).markers.map(({ startTimestamp }) => startTimestamp);

  beforeAll(async () => {
    own = await stack.newTenant();
    await mark(
      'gate',
      [
        ['car', 1000],
        ['person', 30],
        ['person', 200],
      ],
      'a.mp4',
    );
    await mark(
      'dock',
      [
        ['person', 100],
        ['car', 99_999_999_999],
      ],
      'b.mp4',
    );
    await mark(undefined, [['人 #1', 5]], 'c.mp4');
    last = await mark('gate', [['person', 200]], 'd.mp4');
  });

  test.each([
    ['', [5, 30, 100, 200, 1000, 99_999_999_999]],
    ['device=gate', [30, 200, 1000]],
    ['name=person', [30, 100, 200]],
    ['device=gate&name=person', [30, 200]],
    [`name=${encodeURIComponent('人 #1')}`, [5]],
    ['from=30&to=200', [30, 100]],
    ['device=gate&from=1970-01-01T00:00:30.5Z', [200, 1000]],
    ['from=200&to=30', []],
    ['device=person', []],
  ])('?%s', async (query, expected) => expect(await starts(query)).toEqual(expected));

  test('pages to the end, and no further', async () => {
    const first = await search('limit=3');
    const second = await search(`limit=3&cursor=${first.nextCursor}`);
    expect([second.markers.map(({ name }) => name), second.nextCursor]).toEqual([['person', 'car', 'car'], null]);
  });

  test('a marker names its recordings, and the run and stage that last wrote it', async () => {
    const { markers } = await search('from=200&to=201');
    expect(markers).toMatchObject([{ runId: last, operation: 'ask', mediaKeys: ['a.mp4', 'd.mp4'], deviceId: 'gate' }]);
    expect((await stack.request('GET', '/media?key=d.mp4', own)).body.markers).toEqual(markers);
  });

  test("shows another tenant nothing, even with this one's cursor", async () => {
    const path = `/markers?cursor=${(await search('limit=1')).nextCursor}`;
    expect((await stack.request('GET', path)).body).toEqual({ markers: [], nextCursor: null });
  });

  test.each(['camera=gate', 'from=soon', 'cursor=x', 'limit=0'])('refuses ?%s', async (query) => {
    expect(await search(query)).toMatchObject({ status: 400, detail: expect.stringContaining(query.split('=')[0]) });
  });

  test('works from the command line', async () => {
    const tenant = ['--organisation', own.tenant.organisationId, '--project', 'yard'];
    const { stdout, stderr } = await stagewire('markers', 'list', ...tenant, '--from', '200', '--limit', '1');
    expect(stdout).toMatch(new RegExp(`1970-01-01T00:03:20Z +0s +gate +person +${last} +ask\n$`));
    expect(stderr).toContain('There are more');
  });
});

describe('run filters', () => {
  let own;
  let early;
  let late;
  const list = async (query) => (await stack.request('GET', `/workflows/runs?${query}`, own)).body;
  const ids = async (query) => (await list(query)).runs.map(({ runId }) => runId);

  beforeAll(async () => {
    own = await stack.newTenant();
    const device = { deviceKey: 'dock', deviceName: '"deviceKey":"gate"' };
    early = await stack.run(await stack.launch('ask', { device, sourceRef: 'case "1"' }, own), own);
    late = await stack.run(await stack.launch('ask', { sourceRef: 'case' }, own), own);
    const body = { reason: 'no model' };
    await stack.request('POST', `/workflows/runs/${early.runId}/stages/ask/failure`, { ...own, body });
  });

  test('endedSince finds a run that started before it, with the reason', async () => {
    expect(await ids(`state=failed&since=${late.startedAt}`)).toEqual([]);
    expect((await list(`endedSince=${late.startedAt}`)).runs).toMatchObject([
      { runId: early.runId, reason: 'ask: no model' },
    ]);
  });

  test('until excludes its own moment', async () => {
    expect(await ids(`until=${late.startedAt}`)).toEqual([early.runId]);
    expect(await ids(`until=${early.startedAt}&since=${late.startedAt}`)).toEqual([]);
  });

  test('device and sourceRef match whole values', async () => {
    expect(await ids('device=gate')).toEqual([late.runId]);
    expect(await ids('sourceRef=case')).toEqual([late.runId]);
    expect(await ids(`sourceRef=${encodeURIComponent('case "1"')}`)).toEqual([early.runId]);
  });

  test('an unknown parameter is refused', async () => {
    expect(await list('status=failed')).toMatchObject({ status: 400, detail: expect.stringContaining('"status"') });
  });

  test('are flags too', async () => {
    const { stdout } = await stagewire('runs', 'list', '--ended-since', late.startedAt, '--device', 'dock');
    expect(stdout).toMatch(new RegExp(`REASON\n${early.runId} .* ask: no model\n$`));
    expect((await stagewire('runs', 'list', '--ended-since', 'soon')).stderr).toContain('--ended-since must be');
  });
});
