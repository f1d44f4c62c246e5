import { randomUUID } from 'node:crypto';
import * as fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { cameraOf } from '../../lib/media/cameras.ts';
import { wakeOf } from '../../lib/runs/wake.ts';
import { SAMPLE_RUN } from '../../lib/sdk/testing/sample-run.ts';
import { cli } from '../support/cli.ts';
import { handOff, TENANT } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

const START = 1790258400;
let stack;
let receiver;

beforeAll(async () => {
  receiver = await startReceiver();
  const inSite = { conditions: [{ path: 'device.groupIds', op: 'contains', value: 'outdoor' }] };
  stack = await startStack({
    workflows: {
      definitions: {
        alert: manual({ operation: 'tell', cooldown: '5m' }),
        track: manual({ operation: 'ask', sequential: true }),
        brief: manual({ operation: 'ask', sequential: true, timeout: '3s' }),
        outdoor: { triggers: [inSite], stages: [] },
      },
    },
    forwarder: webhooks(receiver.url, {
      tell: { completionMode: 'delivered' },
      ask: { fields: { before: { path: 'previous' }, count: { path: 'previous.result.n' } } },
    }),
  });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

/** Launches a workflow on the clips of a camera of its own. */
function camera(workflow) {
  const device = { deviceKey: randomUUID() };
  return (second) => stack.launch(workflow, { device, recordingTimestamp: START + second });
}
const inLine = (runId) => stack.stage(runId, 'ask', ({ reason }) => reason?.includes('takes one at a time'));
const answer = async (runId, result = {}) => {
  await receiver.first(runId);
  expect((await stack.callback(runId, 'ask', { result })).status).toBe(202);
};

describe.concurrent('a cooldown', () => {
  test('in any order, repetition and concurrency, keeps firings apart and skips only near one', async () => {
    const waves = fc.array(fc.array(fc.nat(40), { minLength: 1, maxLength: 5 }), { minLength: 1, maxLength: 4 });
    const property = fc.asyncProperty(waves, fc.integer({ min: 1, max: 15 }), async (all, cooldown) => {
      const own = cameraOf({ ...SAMPLE_RUN, device: { deviceKey: randomUUID() } }, 'tell');
      const claim = async (second) => {
        const clip = { runId: `run${second}`, recordingTimestamp: second };
        return [second, (await stack.stores.cameras.claimCooldown(own, clip, cooldown * 1000)).recordingTimestamp];
      };
      const answers = [];
      for (const wave of [...all, all[0]]) answers.push(...(await Promise.all(wave.map(claim))));
      const fired = [...new Set(answers.flatMap(([second, by]) => (second === by ? second : [])))].sort(
        (a, b) => a - b,
      );
      expect(fired.slice(1).filter((second, index) => second - fired[index] < cooldown)).toEqual([]);
      for (const [second, by] of answers) {
        expect([fired.includes(by), Math.abs(second - by) < cooldown]).toEqual([true, true]);
      }
    });
    await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: 15 });
  });

  test('skips the clips around a firing, and names its run', async () => {
    const clip = camera('alert');
    const first = await clip(0);
    await stack.ended(first);
    const ended = (seconds) => Promise.all(seconds.map(async (second) => stack.ended(await clip(second))));
    // The skipped clips go first, since they are also near the two that fire.
    const runs = [...(await ended([299, -10])), ...(await ended([300, -300]))];
    expect(runs.map(({ runId }) => receiver.of(runId).length)).toEqual([0, 0, 1, 1]);
    expect(runs[1].stages).toMatchObject([
      { state: 'skipped', reason: `run ${first} fired it on a clip 10s later, within the cooldown of 5m` },
    ]);
  });

  test('is of one device, and a recording without one has none', async () => {
    const launches = [
      camera('alert')(0),
      camera('alert')(0),
      ...[1, 2].map(() => stack.launch('alert', { device: {} })),
    ];
    for (const runId of await Promise.all(launches)) expect((await stack.ended(runId)).state).toBe('completed');
  });

  test("of a replay is that replay's own, and an erased clip's is lifted", async () => {
    const clip = camera('alert');
    const { runId, key } = await stack.ended(await clip(0));
    const body = { workflowId: 'alert', label: 'trial', deliver: ['tell'] };
    expect((await stack.ended(await stack.replay(runId, body))).state).toBe('completed');
    await stack.request('DELETE', `/media?key=${key}`);
    expect((await stack.ended(await clip(1))).state).toBe('completed');
  });

  test('is explained', async () => {
    const input = JSON.stringify(handOff({ origin: 'manual', workflowId: 'alert' }));
    const { stdout } = await cli(['explain', '-', '--config', stack.folder.file('stagewire.yaml')], { input });
    expect(stdout).toMatch(/tell fires.*cooldown: it is skipped if .* "gate" from between 2026-09-24T13:55:00/s);
  });
});

describe.concurrent('a sequential stage', () => {
  test('takes waiting clips in recording order, each after the latest earlier one that resolved', async () => {
    const clip = camera('track');
    const first = await clip(20);
    await receiver.first(first);
    const [last, early, failing] = [await clip(50), await clip(10), await clip(30)];
    await Promise.all([last, early, failing].map(inLine));
    expect((await stack.callback(early, 'ask', { result: {} })).status).toBe(409);

    await answer(first, { n: 1 });
    await answer(early);
    await receiver.first(failing);
    expect(receiver.of(last)).toEqual([]);
    await stack.request('POST', `/workflows/runs/${failing}/stages/ask/failure`, { body: { reason: 'no' } });
    await answer(last);
    const runs = await Promise.all([first, early, failing, last].map((runId) => stack.ended(runId)));
    expect(runs.map(({ stages }) => stages[0].previousRunId)).toEqual([undefined, undefined, first, first]);
  });

  test('lets the next clip go after a cancellation, of the open clip or of one in line', async () => {
    const clip = camera('track');
    const open = await clip(0);
    await receiver.first(open);
    const [second, third] = [await clip(1), await clip(2)];
    await Promise.all([second, third].map(inLine));
    for (const runId of [second, open]) await stack.request('POST', `/workflows/runs/${runId}/cancel`);
    await answer(third);
    expect(receiver.of(second)).toEqual([]);
  });

  test('passes over an erased clip, which lets the next one go', async () => {
    const clip = camera('track');
    const erase = async (runId) => stack.request('DELETE', `/media?key=${(await stack.run(runId)).key}`);
    const [kept, done] = [await clip(0), await clip(1)];
    await Promise.all([answer(kept, { n: 0 }), answer(done, { n: 1 })]);
    const open = await clip(2);
    await receiver.first(open);
    const next = await clip(3);
    await inLine(next);
    for (const runId of [done, open]) expect((await erase(runId)).status).toBe(202);
    const { key } = await stack.run(kept);
    expect((await receiver.first(next)).invocation.data).toEqual({
      before: { key, recordingTimestamp: START, result: { n: 0 } },
      count: 0,
    });
  });

  test('that is retried waits for its turn again', async () => {
    const clip = camera('track');
    const failed = await clip(0);
    await receiver.first(failed);
    await stack.request('POST', `/workflows/runs/${failed}/stages/ask/failure`, { body: { reason: 'no' } });
    const open = await clip(1);
    await receiver.first(open);
    expect((await stack.request('POST', `/workflows/runs/${failed}/stages/ask/retry`)).status).toBe(202);
    await inLine(failed);
    await answer(open);
    await until(() => receiver.of(failed).length === 2);
  });

  test('of a stuck camera ends at its deadline, lets the next clip go, and holds up no other camera', async ({
    onTestFinished,
  }) => {
    // A sweep wakes overdue clips in no order, which decides who gets the turn. So the test wakes the first and the last.
    const gate = Promise.withResolvers();
    onTestFinished(stack.intercept((call) => (stack.functionOf(call) === 'sweeper' ? gate.promise : undefined)));
    onTestFinished(() => gate.resolve());
    const clip = camera('brief');
    const stuck = await clip(0);
    await stack.stage(stuck, 'ask', 'dispatched');
    const waiting = [await clip(1), ...(await Promise.all([2, 3, 4, 5, 6].map(clip)))];
    await answer(await camera('track')(0));
    const { queues } = stack.stores;
    const wakeUntilMoved = (runId, inLineId) =>
      until(async () => {
        await queues.send(queues.runs, wakeOf({ runId, tenant: TENANT }));
        return (await stack.run(inLineId)).stages[0].state !== 'waiting';
      });
    await wakeUntilMoved(stuck, waiting[0]);
    await wakeUntilMoved(waiting.at(-1), waiting.at(-1));
    gate.resolve();
    const runs = await Promise.all([stuck, ...waiting].map((runId) => stack.ended(runId)));
    expect(new Set(runs.map(({ stages }) => stages[0].state))).toEqual(new Set(['timedOut']));
    expect(runs[1].stages[0].reason).toBe('no result within 3s');
    expect(runs.at(-1).stages[0].reason).toContain('its turn did not come within 3s');
  });
});

describe('a device', () => {
  const stored = { deviceName: 'Back dock', siteIds: ['north'], groupIds: ['outdoor'] };
  const devices = (...args) =>
    cli(['devices', ...args, '--organisation', 'acme', '--project', 'yard', '--data-dir', stack.folder.file('data')]);
  const opened = async (device, options?) =>
    (await stack.request('POST', '/workflows/runs', { body: handOff({ device }), ...options })).body.runs;

  test('fills in what a hand-off leaves out, before triggers are tested, for its own project only', async () => {
    expect(await opened({ deviceKey: 'dock 2' })).toEqual([]);
    expect((await stack.request('PUT', '/devices/dock%202', { body: stored })).status).toBe(201);
    const [{ runId }] = await opened({ deviceKey: 'dock 2', deviceName: 'Own name', siteIds: [] });
    expect((await stack.run(runId)).device).toEqual({ ...stored, deviceKey: 'dock 2', deviceName: 'Own name' });
    expect(await opened({ deviceKey: 'dock 2' }, await stack.newTenant())).toEqual([]);
  });

  test('is set, listed and removed by command, and listed in pages', async () => {
    expect((await devices('set', 'ворота', '--name', 'Gate', '--site', 'a', 'b')).stdout).toMatch(/ворота +Gate +a, b/);
    const { body } = await stack.request('GET', '/devices?limit=1');
    expect((await stack.request('GET', `/devices?cursor=${body.nextCursor}`)).body).toEqual({
      devices: [{ deviceKey: 'ворота', deviceName: 'Gate', siteIds: ['a', 'b'] }],
      nextCursor: null,
    });
    expect((await devices('list')).stdout).toMatch(/dock 2.*ворота/s);
    expect((await devices('remove', 'ворота')).code).toBe(0);
    expect((await devices('show', 'ворота')).stderr).toContain('has stored no device');
  });

  test('has its sites and groups trimmed, so that a trigger meets them', async () => {
    const body = { siteIds: [' north\r', ' '], groupIds: ['outdoor\u00a0'] };
    expect((await stack.request('PUT', '/devices/typed', { body })).body).toEqual({
      deviceKey: 'typed',
      siteIds: ['north'],
      groupIds: ['outdoor'],
    });
    expect(await opened({ deviceKey: 'typed' })).toHaveLength(1);
  });

  test.each([
    [{ name: 'Gate' }, '"name" is not a key of this body'],
    [{ siteIds: 'north' }, 'siteIds must be a list'],
    [{ deviceKey: 'other' }, 'differs from the path'],
  ])('%j is refused', async (body, detail) => {
    expect((await stack.request('PUT', '/devices/gate', { body })).body.detail).toContain(detail);
  });
});
