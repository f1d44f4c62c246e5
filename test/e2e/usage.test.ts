import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { csvText } from '../../lib/cli/commands/usage.ts';
import { dayOf, endOfDay } from '../../lib/contract/days.ts';
import { closeDays } from '../../lib/tenants/count-usage.ts';
import { cli } from '../support/cli.ts';
import { handOff } from '../support/client.ts';
import { manual, selfService, startStack } from '../support/stack.ts';
import { until } from '../support/until.ts';

let stack;
let operator;

beforeAll(async () => {
  stack = await startStack({
    workflows: { definitions: { auto: { stages: [{ operation: 'inside' }] }, own: manual({ operation: 'own' }) } },
    services: { inside: {} },
    forwarder: selfService({ own: {} }),
  });
  operator = await stack.issueOperator();
  // Quotas and usage start afresh at midnight UTC, so the tests must fall within one day.
  const leftOfDay = endOfDay(Date.now()) - Date.now();
  if (leftOfDay < 90_000) await sleep(leftOfDay + 100);
});
afterAll(() => stack?.stop());

const run = (...args) => cli([...args, '--data-dir', stack.folder.file('data')]);
const limit = (organisationId, body) =>
  stack.request('PUT', `/tenants/${organisationId}/limits`, { ...operator, body });
const start = (own, body = handOff()) => stack.request('POST', '/workflows/runs', { ...own, body });
const usageOf = async (own) => (await stack.request('GET', '/usage', own)).body.usage;
const tenantNamed = (organisationId, projectId = 'yard') => stack.newTenant({ organisationId, projectId });

test('a quota holds against 50 hand-offs at once, over all projects, and a repeat is neither counted nor refused', async () => {
  const projects = [await tenantNamed('capped'), await tenantNamed('capped', 'docks')];
  await limit('capped', { runsPerDay: 7 });
  const bodies = Array.from({ length: 50 }, () => handOff());
  const answers = await Promise.all(bodies.map((body, n) => start(projects[n % 2], body)));
  const counts = Object.groupBy(answers, ({ status, body }) => body.code ?? status);
  expect([counts[202].length, counts.quota_exceeded.length, counts.quota_exceeded[0].status]).toEqual([7, 43, 429]);
  const opened = answers.findIndex(({ status }) => status === 202);
  expect((await start(projects[opened % 2], bodies[opened])).status).toBe(202);

  await stack.enqueue(handOff({ user: projects[0].tenant }));
  const whole = await stack.issue({ tenant: { organisationId: 'capped', projectId: '*' }, allProjects: true });
  const total = async (name) => (await usageOf(whole)).reduce((sum, day) => sum + day[name], 0);
  await expect.poll(() => total('refused')).toBe(1);
  expect(await total('runs')).toBe(7);
  expect((await stack.request('GET', '/workflows/runs?limit=4', whole)).body.runs).toHaveLength(4);
  expect((await stack.request('GET', '/tenants', whole)).body.tenants.map(({ projectId }) => projectId).sort()).toEqual(
    ['docks', 'yard'],
  );

  const reads = (path, as) => stack.request('GET', `/tenants/${path}`, as).then(({ status }) => status);
  expect([
    await reads('capped/limits', whole),
    await reads('other/limits', whole),
    await reads('capped/limits', projects[0]),
  ]).toEqual([200, 403, 401]);
  expect((await stack.request('PUT', '/tenants/capped/limits', { ...whole, body: {} })).status).toBe(401);
});

test('the operator suspends, and limits destinations and the rate', async () => {
  const own = await tenantNamed('stopped');
  const set = await run('tenants', 'limits', '--organisation', 'stopped', '--suspend', '--destinations', '0', '--json');
  expect(JSON.parse(set.stdout)).toEqual({ runsPerDay: null, rateLimit: null, destinations: 0, suspended: true });
  expect((await start(own)).body.detail).toContain('suspended');
  expect((await stack.request('PUT', '/destinations/own', { ...own, body: { provider: 'pull' } })).status).toBe(429);
  expect((await limit('stopped', undefined)).body.detail).toContain('the body is empty');
  expect((await limit('stopped', { runsADay: 5 })).body.detail).toContain('runsADay');

  const take = (sentAt) =>
    stack.stores.quotas.take('paced', { rateLimit: 2 }, 1, { now: Date.now(), sentAt }).then(
      () => true,
      () => false,
    );
  expect([await take(1000), await take(1400), await take(1999), await take(2000)]).toEqual([true, true, false, true]);
});

test.each([
  // One run in each stretch of two seconds.
  [0.5, { 0: true, 1999: false, 2000: true, 3000: false, 4000: true }],
  // Two in four seconds, since a sender that keeps to the rate can have two there.
  [0.3, { 0: true, 3400: true, 3999: false, 4000: true }],
  [1.5, { 0: true, 700: true, 999: false, 1000: true }],
])('a rateLimit of %d lets through what keeps to it, and refuses a burst', async (rateLimit, expected) => {
  const organisationId = `paced-${rateLimit}`;
  expect((await limit(organisationId, { rateLimit })).body.rateLimit).toBe(rateLimit);
  const { quotas } = stack.stores;
  const [limits, taken] = [await quotas.get(organisationId), {}];
  for (const sentAt of Object.keys(expected).map(Number)) {
    taken[sentAt] = await quotas.take(organisationId, limits, 1, { now: Date.now(), sentAt }).then(
      () => true,
      ({ code }) => code !== 'quota_exceeded' && code,
    );
  }
  expect(taken).toEqual(expected);
});

test.each([
  ...['/usage', '/tenants', '/devices', '/overview', '/workflows/runs', '/markers', '/tokens'].map(
    (path) => `${path}?`,
  ),
  '/media?key=a&',
])('%scursor=x is refused', async (path) => {
  const headers = { 'stagewire-organisation': 'acme' };
  const { body } = await stack.request('GET', `${path}cursor=x`, { ...operator, headers });
  expect(body.detail).toContain('cursor is not valid');
});

test('an erasure refuses a limit, which it would not keep', async () => {
  expect((await stack.request('DELETE', '/media?key=a&limit=1')).body.detail).toContain('"limit" is not a parameter');
});

test("an organisation's destinations and its projects' are listed with one query", async () => {
  const [yard, whole] = [await tenantNamed('listed'), await tenantNamed('listed', '*')];
  for (const own of [yard, whole])
    await stack.request('PUT', '/destinations/own', { ...own, body: { provider: 'pull' } });
  stack.calls.length = 0;
  expect((await stack.request('GET', '/destinations', whole)).body).toMatchObject({
    destinations: [{ tenant: whole.tenant }],
    ofProjects: [{ tenant: yard.tenant }],
  });
  expect(stack.calls.filter(({ body }) => body.includes('"#destinations"'))).toHaveLength(1);
});

test('a day that has ended has each run once, with one that was erased, and goes to a spreadsheet as text', async () => {
  const own = await tenantNamed('=1+1', '007');
  const bodies = [handOff(), handOff(), handOff()];
  for (const body of [...bodies, bodies[0]]) await start(own, body);
  const { runs } = (await stack.request('GET', '/workflows/runs', own)).body;
  for (const { runId } of runs) await stack.request('POST', `/workflows/runs/${runId}/cancel`, own);
  await stack.request('DELETE', `/media?key=${bodies[1].key}`, own);
  const counted = { ...own.tenant, day: dayOf(Date.now()), runs: 3, refused: 0, stages: { inside: 3 } };
  expect(await usageOf(own)).toEqual([{ ...counted, final: false }]);

  await until(async () => {
    await closeDays(stack.stores, endOfDay(Date.now()) + 600_000, () => true);
    return (await usageOf(own))[0].final;
  });
  expect(await usageOf(own)).toEqual([{ ...counted, final: true }]);
  expect((await run('usage', '--csv', '--organisation', '=1+1')).stdout).toBe(
    `\uFEFForganisationId,projectId,day,final,runs,refused,stages.inside\n"'=1+1","'007",${counted.day},true,3,0,3\n`,
  );
  expect(['acme', 'a "b", c', '1e5', '-x', 'TRUE', 'sep-2', '@x'].map(csvText)).toEqual([
    '"acme"',
    '"a ""b"", c"',
    `"'1e5"`,
    `"'-x"`,
    `"'TRUE"`,
    `"'sep-2"`,
    `"'@x"`,
  ]);
  expect((await stack.request('GET', '/usage?month=2026-13', own)).status).toBe(400);
});
