import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { inspectEveryLook, textOf, useConsole } from '../support/browser.ts';
import { startReceiver } from '../support/receiver.ts';
import { after, manual, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

const LONG = 'read-the-number-plate-of-every-lorry-today';
const TWELVE = Array.from({ length: 12 }, (_, index) => `step-${index}`);
const chained = (stride) =>
  manual(
    ...TWELVE.map((operation, index) => (index < stride ? { operation } : after(operation, TWELVE[index - stride]))),
  );

describe('the console, while things change and fail', () => {
  let stack;
  let receiver;
  const { open } = useConsole(() => stack);
  const fail = (runId, operation) =>
    stack.request('POST', `/workflows/runs/${runId}/stages/${operation}/failure`, { body: { reason: 'no model' } });
  const unavailable = (route) =>
    route.fulfill({ status: 503, json: { code: 'unavailable', detail: 'a store failed' } });

  beforeAll(async () => {
    receiver = await startReceiver(({ invocation: { runId, stage } }) => {
      if (stage.operation !== 'hanging') return 202;
      return receiver.of(runId).length === 1 ? 503 : new Promise(() => undefined);
    });
    const operations = ['a', 'b', 'c', LONG, ...TWELVE];
    stack = await startStack({
      workflows: {
        definitions: {
          one: manual({ operation: 'a' }),
          pair: manual({ operation: 'a' }, { operation: 'b' }),
          gated: manual(
            { operation: 'a' },
            { operation: 'b' },
            after('c', { operation: 'a', condition: { path: 'results.a.score', op: 'gt', value: 5 } }),
          ),
          fallback: manual({ operation: 'a' }, after('b', { operation: 'a', outcome: 'failed' })),
          hanging: manual({ operation: 'hanging' }),
          long: { name: LONG, ...manual({ operation: LONG }) },
          idle: manual(after('a', { condition: { path: 'inputs.none', op: 'eq', value: 1 } })),
          ...{ chain: chained(1), ladder: chained(2), grid: chained(4) },
        },
      },
      forwarder: webhooks(receiver.url, {
        ...Object.fromEntries(operations.map((name) => [name, {}])),
        hanging: { retryDelays: ['1s'], maxRetries: 3 },
      }),
    });
  });
  afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

  test('shows all 30 markers of a running run, also when it looked while they were being stored', async () => {
    const runId = await stack.launch('pair');
    const page = await open(`#/runs/${runId}`);
    await textOf(page, '[aria-label=Recording]').toContain('None.');
    const gate = Promise.withResolvers();
    const release = stack.intercept((call) => (String(call.body).includes('marker#') ? gate.promise : undefined));
    const blocks = Array.from({ length: 30 }, (_, index) => ({
      type: 'marker',
      data: { name: 'seen', startTimestamp: 1790258401 + index },
    }));
    await stack.callback(runId, 'a', { payload: { blocks } });
    await textOf(page, '#node-a').toContain('Resolved');
    expect((await stack.stage(runId, 'a', 'resolved')).storingBlocks).toBe(true);
    release();
    gate.resolve();
    await expect.poll(() => page.locator('.markers > li').count()).toBe(30);
  });

  test('gives the value that made a condition false, also after a cancel', async () => {
    const runId = await stack.launch('gated');
    await stack.callback(runId, 'a', { result: { score: 3 } });
    const page = await open(`#/runs/${runId}`);
    await textOf(page, '#stage-c').toMatch(/Waits because\s+results.a.score gt 5 is false.*3/);
    await stack.request('POST', `/workflows/runs/${runId}/cancel`);
    await textOf(page, '#stage-c').toMatch(/Skipped because\s+the run was cancelled.*results.a.score gt 5 is false.*3/);
  });

  test('the question before a cancel names its run, and goes with its page', async () => {
    const runId = await stack.launch('one');
    const page = await open();
    await page.locator(`a[href*="${runId}"]`).click();
    await page.getByRole('button', { name: 'Cancel run' }).click();
    await textOf(page, 'dialog[open]').toContain(runId);
    await page.goBack();
    await textOf(page, 'h1').toBe('Runs');
    expect(await page.locator('dialog').count()).toBe(0);
    expect((await stack.run(runId)).state).toBe('running');
  });

  test('goes on, and keeps a selection, when a refresh hangs', async () => {
    const runId = await stack.launch('one');
    const page = await open(`#/runs/${runId}`);
    await page.locator('[aria-label=Details] code').first().selectText();
    const hung = Promise.withResolvers();
    await page.route(`**/workflows/runs/${runId}`, hung.resolve, { times: 1 });
    await hung.promise;
    await stack.callback(runId, 'a', { result: {} });
    await textOf(page, '.problem').toContain('The run may be out of date. The API did not answer in time');
    await textOf(page, '.heading .badge').toContain('Completed');
    expect(await page.locator('.problem').count()).toBe(0);
    expect(await page.evaluate('String(getSelection())')).toBe(runId);
  });

  test('a double click is one action, and a press across a refresh is not lost', async () => {
    const runId = await stack.launch('pair');
    await fail(runId, 'a');
    const page = await open(`#/runs/${runId}`);
    const posts = [];
    page.on('request', (request) => request.method() === 'POST' && posts.push(request.url()));
    await page.locator('#retry-a').dblclick();
    await textOf(page, '#stage-a').toContain('round 2');
    expect(posts).toHaveLength(1);
    await textOf(page, '#alert').toBe('');

    await fail(runId, 'a');
    await page.locator('#retry-a').hover();
    await page.mouse.down();
    await stack.callback(runId, 'b', { result: {} });
    await textOf(page, '#node-b').toContain('Resolved');
    await page.mouse.up();
    await textOf(page, '#stage-a').toContain('round 3');
  });

  test('says where a hanging delivery goes, and what happens next', async () => {
    const runId = await stack.launch('hanging');
    await until(() => receiver.of(runId).length === 2);
    const page = await open(`#/runs/${runId}`);
    await textOf(page, '.finding').toMatch(
      /503; an attempt to test\/hook is under way, or waits for its turn, 3 attempts left/,
    );
    await textOf(page, '#stage-hanging').toMatch(
      /Destination\s+test\/hook.*Next\s+If the attempt fails or gets no answer, up to 2 more/s,
    );
  });

  test("only the recording's card fails with /media, and it recovers", async () => {
    const page = await open(`#/runs/${await stack.launch('one')}`, {
      before: (each) => each.route('**/media?*', unavailable),
    });
    await textOf(page, '[aria-label=Recording] .problem').toContain('could not be read. A store failed');
    await textOf(page, '#node-a').toContain('Dispatched');
    await inspectEveryLook(page, 'media-error', '.problem');
    await page.unrouteAll();
    await textOf(page, '[aria-label=Recording]').toContain('None.');
    expect(await page.locator('.problem').count()).toBe(0);
  });

  test('the list recovers from being offline', async () => {
    const page = await open();
    await page.locator('.runs').waitFor();
    await page.context().setOffline(true);
    await page.getByRole('button', { name: 'Show runs' }).click();
    await textOf(page, '.problem').toContain('The API cannot be reached');
    const runId = await stack.launch('one');
    await page.context().setOffline(false);
    await textOf(page, '.runs').toContain(runId);
    expect(await page.locator('.problem').count()).toBe(0);
  });

  test.each([
    ['#/runs', '**/workflows/runs', 'There are no runs yet.'],
    ['#/markers', '**/markers', 'No stage has stored a marker yet.'],
    ['#/destinations', '**/destinations', 'No operation is open to you yet.'],
  ])('%s says that it is loading, has failed, or is empty', async (fragment, url, empty) => {
    const held = Promise.withResolvers();
    const page = await open(fragment, {
      ...(await stack.newTenant()),
      before: (each) => each.route(url, held.resolve, { times: 1 }),
    });
    const route = await held.promise;
    await textOf(page, '.loading').toBe('Loading…');
    await unavailable(route);
    await textOf(page, '.problem').toContain('could not be read');
    await textOf(page, '.empty').toContain(empty);
  });

  test('the overview says that it is loading or has failed, and recovers', async () => {
    const held = Promise.withResolvers();
    const before = (each) => each.route('**/overview?*', held.resolve, { times: 1 });
    const page = await open('', { ...(await stack.issueOperator()), before });
    const route = await held.promise;
    await textOf(page, '.loading').toBe('Loading…');
    await unavailable(route);
    await textOf(page, '.problem').toContain('The overview could not be read');
    await textOf(page, '.fleet').toContain('test/hook');
  });

  test('a token that cannot be checked is kept for another try', async () => {
    const page = await open('', { before: (each) => each.route('**/tokens/self', unavailable, { times: 1 }) });
    await page.getByRole('button', { name: 'Try again' }).click();
    await textOf(page, 'h1').toBe('Runs');
  });

  test('says what took a failure up, and not in red', async () => {
    const runId = await stack.launch('fallback');
    await fail(runId, 'a');
    await receiver.first(runId, 'b');
    await stack.callback(runId, 'b', { result: {} });
    expect((await stack.ended(runId)).stages[0].takenUpBy).toEqual(['b']);
    const page = await open(`#/runs/${runId}`);
    await textOf(page, '.finding').toContain('a failed, and b took that up: no model');
    expect(await page.locator('.finding[data-state=failed]').count()).toBe(0);
  });

  test.each(['chain', 'ladder', 'grid'])('twelve stages as a %s fit on a desk and on a phone', async (workflow) => {
    const page = await open(`#/runs/${await stack.launch(workflow)}`);
    await page.locator('.node').first().waitFor();
    for (const width of [1280, 360]) {
      await page.setViewportSize({ width, height: 900 });
      await expect
        .poll(() => page.locator('#graph').evaluate((graph) => graph.scrollWidth - graph.clientWidth))
        .toBe(0);
      expect((await page.locator('#node-step-11').boundingBox()).height).toBeGreaterThan(width > 1000 ? 50 : 28);
    }
    if (workflow === 'grid') await inspectEveryLook(page, workflow, '.node');
  });

  test('a long name leaves Retry on a phone’s screen', async () => {
    const runId = await stack.launch('long');
    await fail(runId, LONG);
    const page = await open(`#/runs/${runId}`, { viewport: { width: 360, height: 740 } });
    const { x, width } = await page.getByRole('button', { name: `Retry ${LONG}` }).boundingBox();
    expect(x + width).toBeLessThan(360);
    await inspectEveryLook(page, 'long', '.finding');
  });

  test('Back leads to the same row of a long list', async () => {
    const own = await stack.newTenant();
    await pLimit(8).map(Array(160).keys(), () => stack.launch('idle', { user: own.tenant }, own));
    const page = await open('', own);
    for (const rows of [100, 150, 160]) {
      await page.getByRole('button', { name: 'Show older runs' }).click();
      await expect.poll(() => page.locator('.runs tbody tr').count()).toBe(rows);
    }
    const row = page.locator('.runs a').nth(150);
    await row.scrollIntoViewIfNeeded();
    const place = await row.boundingBox();
    await row.click();
    await page.locator('.graph').waitFor();
    expect(await page.evaluate('scrollY')).toBe(0);
    await page.goBack();
    expect(await row.boundingBox()).toEqual(place);
    expect(await row.evaluate((link) => link === document.activeElement)).toBe(true);
  });

  test('opens at /console/, finds a run by its id, and names the time zone', async () => {
    const runId = await stack.launch('one');
    const page = await open('/', { timezoneId: 'Asia/Tokyo' });
    await page.getByLabel('Run id').fill(` ${runId} `);
    await page.keyboard.press('Enter');
    await textOf(page, '[aria-label=Details]').toContain(runId);
    await textOf(page, '[aria-label=Recording]').toContain('23:00:00 GMT+9');
  });
});
