import { createServer, request } from 'node:http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { close, listen } from '../../lib/local/http.ts';
import { HTML, inspect, LOOKS, press, textOf, useConsole } from '../support/browser.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, startStack, webhooks } from '../support/stack.ts';

const KEY = 'yard/1790258400_gate.mp4';
const OPERATIONS = ['analyse', 'read-plate', 'loitering'];
const decided = (value) => ({ operation: 'analyse', condition: { path: 'results.analyse.decision', op: 'eq', value } });

describe('the console', () => {
  let stack;
  let receiver;
  /** A run with a stage in every situation. */
  let stuck;
  let hostile;
  const { open } = useConsole(() => stack);

  const fail = (runId, operation, reason) =>
    stack.request('POST', `/workflows/runs/${runId}/stages/${operation}/failure`, { body: { reason } });

  beforeAll(async () => {
    let firstAnalysis = true;
    receiver = await startReceiver(({ invocation: { stage } }) => {
      if (stage.operation === 'notify-guard') return 503;
      if (stage.operation !== 'analyse' || !firstAnalysis) return 202;
      firstAnalysis = false;
      return 502;
    });
    stack = await startStack({
      workflows: {
        definitions: {
          'gate-check': manual(
            { operation: 'analyse' },
            { operation: 'read-plate' },
            after('loitering', decided('review')),
            after('archive', decided('allow')),
            after('notify-guard', 'loitering', { timeout: '1h' }),
          ),
          wide: manual(...OPERATIONS.map((operation) => ({ operation }))),
          single: manual({ operation: 'read-plate' }, after('archive', 'read-plate')),
          hostile: { name: HTML, ...manual({ operation: 'read-plate' }, { operation: 'loitering' }) },
        },
      },
      forwarder: webhooks(receiver.url, {
        analyse: { retryDelays: ['1s'] },
        'read-plate': {},
        loitering: {},
        archive: { completionMode: 'delivered' },
        'notify-guard': { retryDelays: ['1s', '10m'] },
      }),
    });

    hostile = await stack.launch('hostile', {
      key: `${HTML}.mp4`,
      device: { deviceName: HTML },
      inputs: { [HTML]: HTML },
    });
    await fail(hostile, 'read-plate', HTML);
    const blocks = [{ type: 'marker', data: { name: HTML, description: HTML, startTimestamp: 1790258401 } }];
    await stack.callback(hostile, 'loitering', { payload: { blocks } });
    await stack.ended(hostile);

    stuck = await stack.launch('gate-check', { key: KEY });
    await stack.stage(stuck, 'analyse', ({ attempts }) => attempts.length === 2);
    await stack.stage(stuck, 'read-plate', ({ attempts }) => attempts.length === 1);
    await fail(stuck, 'read-plate', 'the plate model is not loaded');
    await stack.callback(stuck, 'analyse', { result: { decision: 'review', confidence: 0.93 } });
    await stack.stage(stuck, 'loitering', ({ attempts }) => attempts.length === 1);
    const marker = { name: 'loitering', startTimestamp: 1790258404, endTimestamp: 1790258440 };
    await stack.callback(stuck, 'loitering', {
      payload: {
        blocks: [
          { type: 'marker', data: { ...marker, description: 'A person stayed at the gate' } },
          { type: 'media-patch', data: { mediaKey: KEY, star: true, tagNames: ['person', 'review'] } },
        ],
      },
    });
    await stack.stage(stuck, 'notify-guard', ({ attempts }) => attempts.length === 2);
  });
  afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

  test('says at the top why a run is stuck, and below why each stage is as it is', async () => {
    const page = await open(`#/runs/${stuck}`);
    await textOf(page, '.finding').toMatch(/read-plate failed: the plate model is not loaded/);
    await textOf(page, '.finding').toMatch(/notify-guard is not delivered yet: .*503.*next attempt in \d+m/);
    await textOf(page, '#stage-loitering').toMatch(/Fired because\s+results.analyse.decision eq "review" is true/);
    await textOf(page, '#stage-archive').toMatch(/Needs\s+analyse, with results.analyse.decision eq "allow"/);
    await textOf(page, '#stage-analyse').toMatch(/Not delivered.*502.*Delivered: HTTP 202.*"confidence": 0.93/s);
    await textOf(page, '.markers').toContain('A person stayed at the gate');
    expect(await page.locator('.waterfall .attempt').count()).toBe(6);
    expect(await page.locator('.graph path').count()).toBe(3);
    const lefts = await Promise.all(
      ['analyse', 'loitering', 'notify-guard'].map(
        async (name) => (await page.locator(`#node-${name}`).boundingBox()).x,
      ),
    );
    expect(lefts[0] < lefts[1] && lefts[1] < lefts[2]).toBe(true);
  });

  test.each(LOOKS)('passes axe and fits the screen: %s, %i pixels wide', async (colorScheme, width) => {
    const page = await open('', { token: '', colorScheme, viewport: { width, height: 940 } });
    const check = (name, ready) => inspect(page, name, ready);
    await check('sign-in', 'input');
    await page.getByLabel('Token').fill(` Bearer ${stack.token} `);
    await page.getByRole('button', { name: 'Sign in' }).click();
    await check('list', '.runs');
    await page.locator(`a[href*="${stuck}"]`).click();
    await check('run', '.graph');
    await page.getByRole('button', { name: 'Cancel run' }).click();
    await check('confirm', 'dialog[open]');
  });

  test('shows HTML in names, keys, reasons, inputs and markers as text', async () => {
    const page = await open();
    await textOf(page, '.runs').toContain(`${HTML}.mp4`);
    await page.getByRole('link', { name: HTML }).click();
    for (const place of ['h1', '.finding', '.markers', '#inputs', '[aria-label=Recording] dl']) {
      await textOf(page, place).toContain(HTML);
    }
    expect(await page.locator('img, #injected').count()).toBe(0);
    await expect(page.evaluate('document.body.innerHTML = "<b>"')).rejects.toThrow(/TrustedHTML/);
  });

  test('filters the list, and keeps the filters in the URL', async () => {
    const page = await open();
    await page.getByLabel('State').selectOption('failed');
    await page.getByLabel('Workflow').fill(HTML);
    await page.keyboard.press('Enter');
    await textOf(page, '.runs code').toBe(hostile);
    await page.reload();
    await textOf(page, '.runs code').toBe(hostile);
    await page.getByLabel('Recording').fill(KEY);
    await page.keyboard.press('Enter');
    await textOf(page, '.empty').toBe('No run matches these filters.');
  });

  test('finds the runs that ended lately', async () => {
    const page = await open();
    await textOf(page, '.runs .badge').toContain('Running');
    await page.getByLabel('Ended').selectOption('Last hour');
    await page.getByRole('button', { name: 'Show runs' }).click();
    await textOf(page, '.runs .badge').toMatch(/^(?!.*Running).*Failed/s);
    await page.goto(`${stack.apiUrl}/console#/runs?state=failed&endedSince=2999-01-01`);
    await textOf(page, '.empty').toBe('No run matches these filters.');
    await page.goto(`${stack.apiUrl}/console#/runs?endedSince=1h&limit=1&state=failed`);
    await textOf(page, '#status').toBe('1 run shown');
  });

  test('pages through older runs', async () => {
    const page = await open('#/?limit=1');
    await page.getByRole('button', { name: 'Show older runs' }).click();
    await expect.poll(() => page.locator('.runs tbody tr').count()).toBe(2);
  });

  test('retries and cancels by keyboard alone, and follows the run', async () => {
    const runId = await stack.launch('single');
    await fail(runId, 'read-plate', 'no model');
    await stack.ended(runId);
    const page = await open(`#/runs/${runId}`);
    await textOf(page, '#stage-archive').toContain('Skipped because');
    await press(page, page.locator('#retry-read-plate'));
    await textOf(page, '.finding').toContain("waiting for the worker's callback");
    await press(page, page.locator('#cancel'));
    await page.keyboard.press('Escape');
    expect((await stack.run(runId)).state).toBe('running');
    await press(page, page.locator('#cancel'));
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await textOf(page, '.heading .badge').toContain('Cancelled');
    expect((await stack.run(runId)).state).toBe('cancelled');
  });

  test('shows a result as it arrives, with every digit of a large number', async () => {
    const runId = await stack.launch('single');
    const page = await open(`#/runs/${runId}`);
    await textOf(page, '.heading .badge').toContain('Running');
    const body =
      '{"schema":"uug.ai/workflow-result/v1","stage":{"operation":"read-plate"},"result":{"n":9007199254740993}}';
    await stack.request('POST', `/workflows/runs/${runId}`, { body });
    await textOf(page, '.heading .badge').toContain('Completed');
    await textOf(page, '#result-read-plate').toContain('9007199254740993');
  });

  test('names the cause when a token is wrong, lacks a scope, or is revoked', async () => {
    const wrong = await open('', { token: 'a.b.c' });
    await textOf(wrong, '#alert').toContain('not issued by this deployment');

    const { token, record } = await stack.issue({ scopes: ['workflow-runs.read'] });
    const page = await open(`#/runs/${hostile}`, { token });
    await textOf(page, '#read-only').toContain('lacks the scope workflow-runs.manage');
    expect(await page.getByRole('button', { name: /Retry|Cancel/ }).count()).toBe(0);
    await stack.stores.tokens.save({ ...record, revokedAt: Date.now() });
    await page.getByRole('link', { name: 'All runs' }).click();
    await textOf(page, '#alert').toContain('revoked');
    await textOf(page, 'h1').toBe('Sign in');
    expect(await page.evaluate('sessionStorage.length')).toBe(0);
  });

  test('fetches a result that did not fit in the run, and shows its start', async () => {
    const runId = await stack.launch('wide');
    // A quote is escaped once in the result, and once more in the function's answer.
    for (const operation of OPERATIONS)
      await stack.callback(runId, operation, { result: { text: '"'.repeat(500_000) } });
    const [omitted] = (await stack.ended(runId)).omittedResults;
    const page = await open(`#/runs/${runId}`);
    await page.getByRole('button', { name: 'Load the result' }).click();
    await page.locator(`#summary-result-${omitted}`).click();
    await textOf(page, `#result-${omitted} p`).toContain('more characters are not shown');
  });

  test('works under a stage path', async () => {
    const gateway = createServer(({ url, headers }, response) => {
      const relay = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      request(stack.apiUrl + url.replace('/live', ''), { headers }, relay).end();
    });
    onTestFinished(() => close(gateway));
    const page = await open(`#/runs/${stuck}`, { base: `${await listen(gateway, 0)}/live` });
    await textOf(page, '.markers').toContain('loitering');
  });

  test('says so when a run does not exist', async () => {
    await textOf(await open(`#/runs/${'0'.repeat(24)}`), '#alert').toContain('no such run');
  });
});
