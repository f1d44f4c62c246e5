import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { close, listen as listenOn } from '../../lib/local/http.ts';
import { cli, startCli } from '../support/cli.ts';
import { handOff } from '../support/client.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, selfService, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

const ESCAPE = '\u001b';
let stack;
let receiver;

beforeAll(async () => {
  receiver = await startReceiver();
  const forwarder = webhooks(receiver.url, { ask: {}, tell: { completionMode: 'delivered' } });
  forwarder.bindings.push(...selfService({ heard: {} }).bindings);
  const alone = (operation) => manual({ operation });
  const gate = { triggers: [{ devices: [{ key: 'gate' }] }], stages: [{ operation: 'tell' }] };
  const definitions = { gate, ask: alone('ask'), bulk: alone('ask'), heard: alone('heard') };
  stack = await startStack({ workflows: { definitions }, forwarder });
});
afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

const here = () => ['--data-dir', stack.folder.file('data')];
const runs = (args, options?) => cli(['runs', ...args, ...here()], options);
const runsJson = async (args) => JSON.parse((await runs([...args, '--json'])).stdout);
const start = (body, ...args) => runs(['start', '-', ...args], { input: JSON.stringify(body) });

async function failed(workflow, reason = 'no model', overrides = {}) {
  const runId = await stack.launch(workflow, overrides);
  await stack.request('POST', `/workflows/runs/${runId}/stages/ask/failure`, { body: { reason } });
  await stack.ended(runId);
  return runId;
}

describe('runs start', () => {
  test('prints the id alone, reads UTF-16 with CRLF, and says when the run is an earlier one', async () => {
    const text = `\ufeff${JSON.stringify(handOff(), null, 2).replaceAll('\n', '\r\n')}`;
    const file = stack.folder.write('hand-off.json', Buffer.from(text, 'utf16le'));
    const { code, stdout } = await runs(['start', file]);
    expect([code, (await stack.ended(stdout.trim())).state]).toEqual([0, 'completed']);
    const again = await runs(['start', file, '--wait', '--json']);
    expect(JSON.parse(again.stdout).runs).toMatchObject([{ runId: stdout.trim(), state: 'completed' }]);
    expect(again.stderr).toContain('handed off before');
    expect((await stack.stores.tokens.list()).map(({ name }) => name)).toEqual(['test']);
  });

  test('exits with 3 when the run that it waits for does not complete', async () => {
    const { code, stdout } = await start(handOff(), '--workflow', 'ask', '--timeout', '0s');
    expect([code, stdout]).toEqual([3, expect.stringMatching(/ask +dispatched .*times out in 24h/)]);
  });

  test('takes the queue when told to, and leaves credentials behind', async () => {
    const sent = [];
    stack.intercept((call) => void sent.push(JSON.stringify(call)));
    const body = handOff({ storage: { secret: 'hunter2' } });
    expect((await start(body, '--queue')).stdout).toContain('Queued');
    await until(() => receiver.requests.some(({ invocation }) => invocation.media.key === body.key));
    expect([sent.join().includes(body.key), sent.join().includes('hunter2')]).toEqual([true, false]);
  });

  test.each([
    [handOff({ device: {} }), [], 0, 'No workflow is triggered'],
    [handOff({ key: undefined }), [], 1, 'key is missing'],
    [handOff(), ['--workflow', 'none'], 1, 'neither the id nor the key'],
    [handOff(), ['--queue', '--wait'], 2, 'cannot be used with'],
  ])('says why nothing starts: case %#', async (body, args, code, cause) => {
    expect(await start(body, ...args)).toEqual({ code, stdout: '', stderr: expect.stringContaining(cause) });
  });
});

describe('runs show and list', () => {
  test("show draws the timeline and the markers, and keeps a number's digits", async () => {
    const runId = await stack.launch('ask');
    await stack.stage(runId, 'ask', ({ attempts }) => attempts.length > 0);
    const data = {
      name: 'loitering',
      startTimestamp: 1790258404,
      endTimestamp: 1790258440,
      metadata: { n: JSON.rawJSON('9007199254740993') },
    };
    await stack.callback(runId, 'ask', { payload: { blocks: [{ type: 'marker', data }] } });
    await stack.ended(runId);
    const { stdout } = await runs(['show', runId]);
    expect(stdout).toMatch(/ask +resolved +█+.*\n +attempt 1 +delivered +─+ .*HTTP 202/);
    expect(stdout).toContain('Markers\nloitering  2026-09-24T14:00:04Z  36s');
    expect((await runs(['show', runId, '--json'])).stdout).toContain('"n": 9007199254740993');
  });

  test("colour follows FORCE_COLOR and NO_COLOR, and a user's escape codes are spelled out", async () => {
    const runId = await failed('ask', `${ESCAPE}[2Jgone`, { key: `${ESCAPE}[2J.mp4` });
    for (const args of [['show', runId], ['list']]) {
      const { stdout } = await runs(args);
      expect([stdout.includes(ESCAPE), stdout.includes('\\u001b[2J')]).toEqual([false, true]);
    }
    const { stdout } = await runs(['show', runId], { env: { NO_COLOR: undefined, FORCE_COLOR: '1' } });
    expect([stdout.includes(`${ESCAPE}[31mfailed`), stdout.includes(`${ESCAPE}[2J`)]).toEqual([true, false]);
  });

  test('list sees every tenant, newest first, and filters', async () => {
    const { token } = await stack.issue({ tenant: { organisationId: 'globex', projectId: 'dock' } });
    const ours = await stack.launch('ask', { key: 'shared.mp4' });
    const theirs = await stack.launch('ask', { key: 'shared.mp4' }, { token });
    const ids = async (...args) => (await runsJson(['list', ...args])).runs.map(({ runId }) => runId);
    expect(await ids('--key', 'shared.mp4', '--workflow', 'ask', '--since', '1h')).toEqual([theirs, ours]);
    expect(await ids('--organisation', 'globex', '--project', 'dock')).toEqual([theirs]);
    expect(await ids('--key', 'shared.mp4', '--state', 'failed')).toEqual([]);
    expect(await runsJson(['list', '--limit', '1'])).toMatchObject({ runs: [{ runId: theirs }], more: true });
  });

  test.each([
    [['show', 'abc'], 2, '24 hex characters'],
    [['show', '0'.repeat(24)], 1, 'there is no run'],
    [['list', '--state', 'asleep'], 2, '--state must be one of'],
    [['retry'], 2, 'or --all'],
  ])('%j exits with %i', async (args, code, cause) => {
    expect(await runs(args)).toEqual({ code, stdout: '', stderr: expect.stringContaining(cause) });
  });
});

describe('runs retry and cancel', () => {
  test('retry delivers one stage again, and cancel ends the run', async () => {
    const runId = await failed('ask');
    expect((await runs(['retry', runId, 'ask'])).stdout).toContain('Retried 1 stage.');
    await stack.stage(runId, 'ask', ({ attempts }) => attempts.some(({ round }) => round === 2));
    expect(await runsJson(['cancel', runId])).toMatchObject({ runId, state: 'cancelled' });
    expect(await runs(['retry', runId])).toMatchObject({ code: 1, stderr: expect.stringContaining('is cancelled') });
  });

  test('retry takes what a filter matches, and nothing on a dry run', async () => {
    const all = [await failed('bulk'), await failed('bulk'), await failed('ask')];
    const states = () => Promise.all(all.map(async (runId) => (await stack.run(runId)).state));
    expect((await runsJson(['retry', '--workflow', 'bulk', '--dry-run'])).retried).toHaveLength(2);
    expect(await states()).toEqual(['failed', 'failed', 'failed']);
    expect((await runs(['retry', '--workflow', 'bulk'])).stdout).toContain('Retried 2 stages.');
    expect(await states()).toEqual(['running', 'running', 'failed']);
  });
});

describe('--stack', () => {
  /** The local stack as a deployment: a stand-in for CloudFormation describes it with `outputs`. */
  async function deployment(outputs) {
    const members = Object.entries(outputs).map(
      ([key, value]) => `<member><OutputKey>${key}</OutputKey><OutputValue>${value}</OutputValue></member>`,
    );
    const stacks = `<Stacks><member><Outputs>${members.join('')}</Outputs></member></Stacks>`;
    const server = createServer((_request, response) =>
      response.end(
        `<DescribeStacksResponse><DescribeStacksResult>${stacks}</DescribeStacksResult></DescribeStacksResponse>`,
      ),
    );
    onTestFinished(() => close(server));
    const env = {
      AWS_ENDPOINT_URL: stack.local.cloud.endpoint.url,
      AWS_ENDPOINT_URL_CLOUDFORMATION: await listenOn(server, 0),
    };
    return (args, body) => cli(['runs', ...args, '--stack', 'stagewire'], { env, input: JSON.stringify(body) });
  }

  test('starts a run through the API, and through the queue where there is none', async () => {
    const withApi = await deployment(stack.outputs);
    expect((await withApi(['start', '-', '--wait'], handOff())).stdout).toMatch(/gate +completed/);

    const withoutApi = await deployment({ ...stack.outputs, ApiUrl: 'none' });
    const body = handOff();
    expect((await withoutApi(['start', '-'], body)).stderr).toContain('no API to call');
    await expect.poll(async () => (await withoutApi(['list', '--key', body.key])).stdout).toMatch(/gate +completed/);
  });
});

describe('listen', () => {
  /** A listener on a port of its own choice, and a run of a tenant whose destination it is. */
  async function listen(...args) {
    const listener = startCli(['listen', '--port', '0', ...args, ...here()]);
    onTestFinished(() => listener.stop());
    const [, url] = await until(() => /Listening on (\S+)\. /.exec(listener.seen.stderr));
    const own = await stack.newTenant();
    await stack.request('PUT', '/destinations/heard', { ...own, body: { provider: 'webhook', url } });
    return { listener, own, runId: await stack.launch('heard', {}, own) };
  }

  test('prints an invocation, and leaves its stage open', async () => {
    const { listener, own, runId } = await listen('--json');
    const stage = async () => (await stack.run(runId, own)).stages[0];
    await expect.poll(stage).toMatchObject({ state: 'dispatched', attempts: [{ outcome: 'delivered' }] });
    const { code, stdout } = await listener.stop();
    expect([code, JSON.parse(stdout).runId]).toEqual([0, runId]);
  });

  test.each([
    [['--result', '{"decision": "review"}'], { results: { heard: { decision: 'review' } } }],
    [
      ['--blocks', '[{"type":"marker","data":{"name":"a","startTimestamp":1790258401}}]'],
      { results: { heard: { markers: [{ name: 'a' }] } } },
    ],
    [['--fail', 'no model'], { stages: [{ state: 'failed', reason: 'no model' }] }],
  ])('answers with %j', async (args, run) => {
    const { own, runId } = await listen(...args);
    expect(await stack.ended(runId, own)).toMatchObject(run);
  });

  test.each([
    [['--result', '{decision: review}'], '--result is not JSON'],
    [['--result', 'missing.json'], 'missing.json does not exist'],
    [['--blocks', '[{"type":"marker","data":{}}]'], 'name is missing'],
  ])('refuses %j before it listens', async (args, cause) => {
    expect(await cli(['listen', ...args])).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  });
});
