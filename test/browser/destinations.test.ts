import pLimit from 'p-limit';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { putDestination } from '../../lib/destinations/settings/manage.ts';
import { createSecretReader } from '../../lib/platform/secrets.ts';
import { HTML, inspectEveryLook, press, textOf, useConsole } from '../support/browser.ts';
import { startReceiver } from '../support/receiver.ts';
import { manual, selfService, startStack, webhooks } from '../support/stack.ts';
import { until } from '../support/until.ts';

const PORTAL = ['destinations.read', 'destinations.manage'];

describe('destinations in the console', () => {
  let stack;
  let receiver;
  let operator;
  /** The status with which each path of the receiver answers. */
  const statuses = { '/down': 503, '/locked': 415 };
  const { open } = useConsole(() => stack);

  beforeAll(async () => {
    receiver = await startReceiver(({ path }, response) => {
      if (statuses[path] === 400) response.writeHead(400).end(HTML);
      return statuses[path];
    });
    const forwarder = webhooks(receiver.url, { archive: {} });
    forwarder.bindings.push(
      ...selfService({ analyse: { retryDelays: ['1s', '1s', '5m'], maxRetries: 10 }, transcribe: {} }).bindings,
    );
    stack = await startStack({
      workflows: {
        definitions: {
          analyse: manual({ operation: 'analyse' }, { operation: 'transcribe' }, { operation: 'archive' }),
        },
      },
      forwarder,
    });
    operator = await stack.issueOperator();
  });
  afterAll(() => Promise.all([stack?.stop(), receiver?.stop()]));

  async function customer(organisationId, settings?) {
    const own = await stack.newTenant({ organisationId, projectId: 'yard' });
    const body = { provider: 'webhook', url: receiver.url, ...settings };
    if (settings) expect((await stack.request('PUT', '/destinations/analyse', { ...own, body })).status).toBe(201);
    const { token: portal } = await stack.issue({ tenant: own.tenant, scopes: PORTAL });
    const read = async () => (await stack.request('GET', '/destinations/analyse', own)).body;
    return {
      ...own,
      portal,
      read,
      launch: () =>
        stack.launch('analyse', { user: own.tenant, inputs: { classify: { properties: ['private'] } } }, own),
    };
  }
  const button = (page, name) => page.getByRole('button', { name, exact: true });
  const openPortal = ({ portal }, options = {}) =>
    open(`#/destinations/analyse?token=${portal}`, { token: '', ...options });

  test('an overview without a destination says where they come from', async () => {
    const bare = await startStack({ workflows: { definitions: { empty: manual() } } });
    onTestFinished(() => bare.stop());
    const page = await open('', { ...(await bare.issueOperator()), base: bare.apiUrl });
    await textOf(page, '.empty').toContain('There are no destinations yet');
    expect(await page.locator('.totals, .filters').count()).toBe(0);
    await inspectEveryLook(page, 'overview-empty', '.empty');
  });

  test('a link signs a customer in, and the token leaves the address bar and the history', async () => {
    const { portal } = await customer('linked');
    const page = await open(`#token=${portal}`, { token: '' });
    expect(page.url()).toBe(`${stack.apiUrl}/console#/`);
    await textOf(page, '.operations a').toBe('analyse,transcribe');
    expect(await page.locator('nav').count()).toBe(0);
    await inspectEveryLook(page, 'portal-list', '.operations');

    await page.goto(`${stack.apiUrl}/console#token=${(await customer('relinked')).portal}`);
    await textOf(page, '#tenant').toBe('relinked / yard');
    expect(String(await page.evaluate('navigation.entries().map(({ url }) => url)'))).not.toContain('token');
    await page.goto(`${stack.apiUrl}/console#/runs`);
    await textOf(page, 'main').toContain('It needs the scope workflow-runs.read');
  });

  test('a customer sets a webhook by keyboard, tests it, and rotates its secret', async () => {
    const own = await customer('contoso');
    const page = await openPortal(own, { permissions: ['clipboard-read', 'clipboard-write'] });
    await textOf(page, '.chips').toBe('seen');
    await inspectEveryLook(page, 'portal-new', 'form');
    await press(page, page.getByLabel('URL'), '');
    await page.keyboard.type('ftp://acme.example\n');
    await textOf(page, 'form [role=alert]').toMatch(/“URL” must be .*https/);
    await page.getByLabel('URL').fill(`${receiver.url}/keyboard?code=hidden`);
    await press(page, button(page, 'Add a header'));
    await page.getByLabel('Header name').waitFor();
    await page.keyboard.type('X-Api.Key');
    await page.keyboard.press('Tab');
    await page.keyboard.type(`${HTML}\n`);
    await press(page, button(page, 'Copy the signing secret'));
    await textOf(page, '.once').toContain('Copied');
    const secret = await page.evaluate('navigator.clipboard.readText()');

    const sendTest = async () => {
      const count = receiver.requests.length;
      await press(page, button(page, 'Send a test'));
      const request = await until(() =>
        receiver.requests.slice(count).find(({ path }) => path.startsWith('/keyboard')),
      );
      await textOf(page, '#test-report').toContain('The test was delivered: HTTP 202');
      return request;
    };
    const first = await sendTest();
    expect(new Webhook(secret).verify(first.text, first.headers)).toEqual(first.invocation);
    await inspectEveryLook(page, 'portal', '.once');
    await page.reload();
    await textOf(page, '[aria-label=Settings]').toMatch(/keyboard\?….*Header X-Api.Key\s+Stored/s);
    for (const hidden of [secret, 'code=hidden']) expect(await page.content()).not.toContain(hidden);

    await press(page, button(page, 'Edit'));
    await page.getByText('Limits and outages').click();
    await page.getByLabel('Deliveries a second').fill('2.5');
    await inspectEveryLook(page, 'portal-edit', 'form');
    await press(page, button(page, 'Save'));
    await textOf(page, '[aria-label=Settings] dl').toMatch(/Deliveries a second\s+2.5/);
    await press(page, button(page, 'Rotate the secret'));
    await page.getByLabel('The old one').selectOption('0s');
    await press(page, button(page, 'Rotate'));
    const rotated = await page.locator('.once pre').innerText();
    const second = await sendTest();
    expect([second.path, second.headers['x-api.key']]).toEqual(['/keyboard?code=hidden', HTML]);
    expect(new Webhook(rotated).verify(second.text, second.headers)).toEqual(second.invocation);
    expect(() => new Webhook(secret).verify(second.text, second.headers)).toThrow();

    await button(page, 'Edit').click();
    await page.getByLabel('Remove Header').check();
    await button(page, 'Save').click();
    await expect.poll(async () => (await own.read()).secrets).not.toContain('headers.X-Api.Key');
  });

  test('a customer changes to a broker, then to pull with a token for its worker, and deletes it', async () => {
    const own = await customer('changing', {});
    const page = await openPortal(own);
    await button(page, 'Edit').click();
    await page.getByLabel('Kind').selectOption('RabbitMQ');
    for (const [label, text] of Object.entries({
      Host: '127.0.0.1:1',
      Queue: HTML,
      'User name': HTML,
      Password: ' p ',
    })) {
      await page.getByLabel(label, { exact: true }).fill(text);
    }
    await page.getByLabel('Connect with TLS').uncheck();
    await button(page, 'Save').click();
    await textOf(page, '[aria-label=Settings] dl').toContain(HTML);
    expect(await own.read()).toMatchObject({ provider: 'rabbitmq', queue: HTML, tls: false, secrets: ['password'] });

    await button(page, 'Edit').click();
    await page.getByLabel('Kind').selectOption('Pull');
    await button(page, 'Save').click();
    await textOf(page, '[aria-label=Delivery]').toMatch(/Last asked for work\s+Never/);
    await page.getByLabel('Name of the worker').fill(HTML);
    await button(page, 'Create a token').dblclick();
    const token = await page.locator('.once pre').innerText();
    const claim = () =>
      stack.request('POST', '/workflows/invocations/claim', { token, body: { operation: 'analyse' } });
    expect((await claim()).status).toBe(200);
    expect((await stack.request('GET', '/tokens', own)).body.tokens).toHaveLength(1);
    await inspectEveryLook(page, 'portal-pull', '.tokens');
    await button(page, `Revoke ${HTML}`).click();
    await button(page, 'Yes, revoke it').click();
    await expect.poll(async () => (await claim()).body.code).toBe('token_revoked');

    await button(page, 'Delete').click();
    await button(page, 'Yes, delete it').click();
    await textOf(page, '.heading .badge').toContain('Not set');
  });

  test('a customer reads its failures, recovers them and pauses, and sees no inputs', async () => {
    statuses['/refusing'] = 400;
    const own = await customer('litware', { url: `${receiver.url}/refusing` });
    const runId = await own.launch();
    const page = await openPortal(own);
    await textOf(page, '.failures').toMatch(new RegExp(`400.*${HTML.replace(/[()]/g, '\\$&')}.*${runId}`, 's'));
    expect(await page.locator('.failures a[href^="#/runs"], img').count()).toBe(0);
    expect(await page.locator('main').innerText()).not.toContain('private');
    await button(page, 'Send a test').click();
    await textOf(page, '#test-report').toMatch(/The test failed: .*400/);

    await button(page, 'Pause').dblclick();
    await textOf(page, '.heading .badge').toContain('Paused');
    await button(page, 'Resume').click();
    await textOf(page, '.heading .badge').toContain('Failing');
    statuses['/refusing'] = 202;
    await button(page, 'Recover failed stages').click();
    await button(page, 'Send them again').click();
    await textOf(page, '#recovered').toBe('Retried 1 stage.');
    await until(() => receiver.of(runId, 'analyse').length === 2);
    await textOf(page, '.heading .badge').toContain('Healthy');
  });

  test('a customer finds a refused recording, reads why, and retries it', async () => {
    statuses['/picky'] = 400;
    const own = await customer('picky', { url: `${receiver.url}/picky` });
    const [runId] = [await own.launch(), await own.launch()];
    await until(async () => (await own.read()).health.failed === 2);
    const page = await open('#/destinations/analyse', { token: own.portal });
    await textOf(page, 'p.notice').toMatch(/Failing since .*does not take its invocations.*400/);
    await inspectEveryLook(page, 'destination-failing', '.failures a');
    await press(page, page.getByRole('link', { name: 'failed', exact: true }));
    await textOf(page, '.deliveries tbody tr').toMatch(/Failed.*400.*Failed.*400/s);
    await inspectEveryLook(page, 'deliveries', '.deliveries');
    await page.locator(`a[href*="${runId}"]`).click();
    await textOf(page, '.attempts').toContain(HTML);
    statuses['/picky'] = 202;
    await button(page, 'Send again as a test').click();
    await textOf(page, '#test-report').toContain('The test was delivered');
    await page.locator('#summary-invocation').click();
    await inspectEveryLook(page, 'delivery', '#invocation pre');
    await button(page, 'Retry').click();
    await textOf(page, '#story').toBe('Answered 202, and its result is awaited');

    await stack.request('POST', '/destinations/analyse/recover', own);

    // The link that it copies shows an operator the same.
    const colleague = await open(new URL(page.url()).hash, operator);
    await textOf(colleague, '#story').toBe('Answered 202, and its result is awaited');
    await page.getByRole('link', { name: '← All deliveries' }).click();
    await page.getByLabel('Day').fill('2020-01-01');
    await button(page, 'Show deliveries').click();
    await textOf(page, '.empty').toBe('No delivery matches these filters.');
  });

  test("an operator reads a customer's usage, and limits it", async () => {
    const own = await customer('metered', {});
    await own.launch();
    const page = await open('#/usage', operator);
    await inspectEveryLook(page, 'usage', '.usage');
    await press(page, page.getByRole('link', { name: 'metered' }));
    await textOf(page, '.usage').toMatch(/yard\s+1\+.*analyse 1/s);
    await button(page, 'Change the limits').click();
    await page.getByLabel('Runs a day').fill('500');
    await page.getByLabel('Suspended').check();
    await inspectEveryLook(page, 'limits', 'form .fields');
    await button(page, 'Save').click();
    await textOf(page, '[aria-label^=Limits]').toMatch(/Suspended.*Runs a day\s+500/s);
    expect(await stack.stores.quotas.get('metered')).toEqual({ runsPerDay: 500, suspended: true });
  });

  test('the first secret is shown though the answer is lost, and a deleted destination can be saved anew', async () => {
    const own = await customer('patchy');
    const page = await open('#/destinations/analyse', { token: own.portal });
    await page.route('**/destinations/analyse', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await page.getByLabel('URL').fill(`${receiver.url}/patchy?code=1`);
    await button(page, 'Save').click();
    const secret = await page.locator('.once pre').innerText();
    const { text, headers } = await receiver.first(await own.launch(), 'analyse');
    expect(() => new Webhook(secret).verify(text, headers)).not.toThrow();
    const asked = page.waitForEvent('dialog').then((dialog) => dialog.dismiss().then(() => dialog.message()));
    await page.getByRole('link', { name: 'All deliveries' }).click();
    expect(await asked).toContain('not copied');
    await button(page, 'Done').click();

    await button(page, 'Edit').click();
    await page.getByLabel('Remove its query').check();
    await button(page, 'Save').click();
    await button(page, 'Edit').click();
    expect((await own.read()).secrets).toEqual(['signingSecret']);
    await stack.request('DELETE', '/destinations/analyse', own);
    await textOf(page, '.heading .badge').toContain('Not set');
    await button(page, 'Save').click();
    await textOf(page, '.heading .badge').toContain('Healthy');
  });

  test('a token that may only read is offered no change', async () => {
    const { tenant } = await customer('fabrikam', {});
    const page = await open('#/destinations/analyse', await stack.issue({ tenant, scopes: ['destinations.read'] }));
    await textOf(page, '[aria-label=Settings]').toContain('lacks the scope destinations.manage');
    expect(await page.locator('main button').count()).toBe(0);
  });

  test("the overview says who fails, and leads to that customer's destination and runs", async () => {
    const own = await customer('northwind', { url: `${receiver.url}/down` });
    const locked = await customer('tailspin', { url: `${receiver.url}/locked` });
    await locked.launch();
    await until(async () => (await locked.read()).health.state === 'failing');
    const paused = await customer('harbour', {});
    await stack.request('POST', '/destinations/analyse/pause', paused);
    const [runId] = await Promise.all(Array.from({ length: 6 }, own.launch));
    await until(async () => (await own.read()).health.held === 6 && (await own.read()).health.state === 'down');

    const page = await open('', operator);
    await textOf(page, '.fleet tbody tr:first-child').toMatch(/^northwind.*Down\s+for \d+s.*503.*\d\s+oldest/s);
    await textOf(page, '.fleet tbody tr:nth-child(2)').toMatch(/tailspin.*Failing\s+for \d+s.*415.*1 failed/s);
    await textOf(page, '.fleet tbody tr:nth-child(3)').toMatch(/harbour.*Paused by the customer/s);
    await inspectEveryLook(page, 'overview', '.fleet');
    await press(page, page.getByRole('link', { name: 'northwind / yard', exact: true }));
    await textOf(page, 'p.notice').toMatch(/Down since .*503.*Its stages are held/);
    await inspectEveryLook(page, 'destination-down', '.failures a');
    await press(page, page.getByRole('link', { name: 'Runs' }));
    await page.locator(`a[href*="${runId}"]`).click();
    await textOf(page, '.finding').toMatch(/analyse is not delivered yet: .*held because analyse is down/);

    await page.getByRole('link', { name: 'Overview' }).click();
    await page.getByRole('link', { name: 'test/hook', exact: true }).click();
    await button(page, 'Send a test').click();
    await textOf(page, '#test-report').toContain('The test was delivered');
    expect(await button(page, 'Edit').count()).toBe(0);
  });

  test('a paused destination is named as the reason why a stage is held, until it is resumed', async () => {
    const own = await customer('resting', {});
    await stack.request('POST', '/destinations/analyse/pause', own);
    const page = await open(`#/runs/${await own.launch()}`, own);
    await textOf(page, '.finding').toContain('held because analyse is paused');
    await textOf(page, '#stage-analyse').toMatch(/Held.*when the destination is resumed/s);

    await page.getByRole('link', { name: 'Its destination' }).waitFor();
    const drain = Promise.withResolvers();
    onTestFinished(() => drain.resolve());
    onTestFinished(stack.intercept(async (call) => void (stack.functionOf(call) === 'pump' && (await drain.promise))));
    await stack.request('POST', '/destinations/analyse/resume', own);
    await textOf(page, '.finding').toContain('is under way, or waits for its turn');
  });

  test('a stage that was backing off names the outage or the pause that holds it now', async () => {
    const own = await customer('fading', { url: `${receiver.url}/down` });
    const runId = await own.launch();
    await until(
      async () => (await stack.request('GET', `/workflows/runs/${runId}`, own)).body.stages[0].attempts.length === 3,
    );
    const page = await open(
      `#/runs/${runId}`,
      await stack.issue({ tenant: own.tenant, scopes: ['workflow-runs.read'] }),
    );
    await textOf(page, '.finding').toMatch(/503; next attempt in/);
    await own.launch();
    await textOf(page, '.finding').toMatch(/503; held because analyse is down/);
    await textOf(page, '#stage-analyse').toMatch(/Held.*when the destination answers again/s);
    await stack.request('POST', '/destinations/analyse/pause', own);
    await textOf(page, '.finding').toContain('held because analyse is paused');
    await stack.request('POST', '/destinations/analyse/resume', own);
    await textOf(page, '.finding').toContain('held because analyse is down');
  });

  test("an operator picks whose run to show, and an organisation's pages cover its projects", async () => {
    const own = await customer(HTML, {});
    const runId = await own.launch();
    const page = await open(`#/runs/${runId}`, operator);
    await inspectEveryLook(page, 'picker', '.choices');
    await page.getByLabel('Find').fill('ONERROR');
    await press(page, page.getByRole('link', { name: `${HTML} / yard` }));
    await textOf(page, '[aria-label=Details]').toContain(runId);
    await textOf(page, '#tenant').toBe(`${HTML} / yard`);
    await page.getByRole('link', { name: 'Overview' }).click();
    await textOf(page, '.fleet').toContain(`${HTML} / yard`);

    const whole = await open('', await stack.newTenant({ organisationId: HTML, projectId: '*' }));
    await textOf(whole, '.runs code').toBe(runId);
    await whole.getByRole('link', { name: 'Destinations' }).click();
    await textOf(whole, '.operations').toMatch(/analyse.*Set by projects.*1 project has its own/s);
    await whole.getByRole('link', { name: 'analyse' }).click();
    await textOf(whole, '.projects').toMatch(/yard.*Healthy.*Its own/s);
    await inspectEveryLook(whole, 'organisation', '.projects');
  });

  test('an overview of 1,000 destinations takes one request and makes a small page', async () => {
    const tools = {
      ...stack.stores,
      destinationKey: createSecretReader(stack.outputs.DestinationKeysSecret, stack.aws),
    };
    await pLimit(10).map(Array(1000).keys(), (index) =>
      putDestination(
        tools,
        { tenant: { organisationId: `many-${index}`, projectId: 'yard' }, operation: 'analyse' },
        { provider: 'pull' },
      ),
    );
    let requests = 0;
    const before = (page) => page.on('request', (request) => (requests += Number(request.url().includes('/overview'))));
    const page = await open('', { ...operator, before });
    await textOf(page, '.totals').toMatch(/Healthy\s+\d+\+/);
    expect(requests).toBe(1);
    expect(await page.locator('body *').count()).toBeLessThan(1000);
    await page.getByLabel('Customer').fill('MANY-999');
    await page.keyboard.press('Enter');
    await textOf(page, '.fleet td:first-child a').toBe('many-999 / yard');
  });
});
