import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { bindingFor, queueFor } from '../../lib/config/bindings.ts';
import { checkDefinition } from '../../lib/config/tenant-definition.ts';
import { LIMITS } from '../../lib/contract/limits.ts';
import { explain, explainDraft } from '../../lib/engine/explain.ts';
import { checkDraft } from '../../lib/tenants/routes/drafts.ts';
import { withoutWorkflow, withWorkflow } from '../../lib/tenants/workflows/shelf.ts';
import { load, mistakes } from '../support/config.ts';
import { SEED } from '../support/fuzz.ts';
import { OPEN_TO_TENANTS } from '../support/rules.ts';

const { config } = load(OPEN_TO_TENANTS);
const tenant = { organisationId: 'acme', projectId: 'yard' };
const check = (definition, rest = {}) => checkDefinition(config, { tenant, key: 'mine', definition, ...rest });
const reading = (path, op = 'exists', value?) => ({
  triggers: [{ conditions: [{ path, op, ...(value && { value }) }] }],
});
const staging = (stage) => ({ stages: [{ operation: 'x-own', ...stage }] });
const handOffWith = (inputs, results = {}) => ({
  origin: 'automatic',
  tenant,
  key: 'k',
  traceId: 't',
  recordingTimestamp: 1,
  device: { deviceKey: 'gate' },
  inputs,
  results,
});

test.each([
  [staging({ operation: 'enrich' }), 'stages[0].operation'],
  [staging({ operation: 'x-billing' }), 'stages[0].operation'],
  [staging({ operation: 'thumbnail', timeout: '11m' }), 'stages[0].timeout'],
  [staging({ timeout: '25h' }), 'stages[0].timeout'],
  [staging({ operation: 'score', params: { a: 1 } }), 'stages[0].params.a'],
  [staging({ operation: 'thumbnail', fields: { a: { path: 'key' } } }), 'stages[0].fields'],
  [staging({ fields: { seen: { path: 'key' } } }), 'stages[0].fields.seen'],
  [staging({ fields: { a: { path: 'previous' } } }), 'stages[0].fields.a.path'],
  [staging({ dispatch: 'conditional', needs: [{ operation: 'billing' }] }), 'stages[0].needs[0].operation'],
  [reading('inputs'), 'triggers[0].conditions[0].path'],
  [reading('inputs.classifyX'), 'triggers[0].conditions[0].path'],
  [reading('results.thumbnail'), 'triggers[0].conditions[0].path'],
  [reading('results.x-billing'), 'triggers[0].conditions[0].path'],
  [{ id: config.workflows[0].id }, 'id'],
  [staging({ enabled: false, needs: [{ condition: { path: 'key', op: 'matches', value: '[a-z]{999}x' } }] }), ''],
  [{ name: 'House rules' }, 'name'],
  [{ stages: Array.from({ length: 21 }, (_, n) => ({ operation: `x-${n}` })) }, 'stages'],
])('%j is refused at %s', (definition, path) => {
  const { workflow, problems } = check(definition);
  expect([workflow, problems]).toMatchObject([undefined, [{ path }]]);
});

test("a key of the operator's is refused, and a stage gets the operator's deadline at most", () => {
  expect(check({}, { key: 'house' }).problems).toMatchObject([{ path: 'key' }]);
  expect(check(staging({ operation: 'thumbnail' })).workflow.stages[0].timeoutMs).toBe(600_000);
  expect(
    check(staging({ operation: 'thumbnail', timeout: '1h' }), { isStored: true }).workflow.stages[0].timeoutMs,
  ).toBe(600_000);
});

test("tenants' stages share one binding and one queue, which an operation of the file never takes", () => {
  const run = { tenant, workflow: { id: 'w' } };
  expect(['x-plate', 'x-billing', 'plate'].map((name) => bindingFor(config, run, name)?.operation)).toEqual([
    'x-plate',
    undefined,
    undefined,
  ]);
  expect(['x-plate', 'x-gate'].map((name) => queueFor(config, name))).toEqual(
    Array(2).fill('kcloud-tenant-stages-queue.fifo'),
  );
  expect(mistakes({ ...OPEN_TO_TENANTS, tenantWorkflows: { operations: ['thumbnial'] } }).join()).toContain(
    'did you mean "thumbnail"?',
  );
});

test('under generated definitions, nothing outside the open paths changes a reason or an invocation', async () => {
  const open = [
    'inputs.classify',
    'inputs.classify.details',
    'inputs.classify.details.*.classified',
    'results.thumbnail.url',
    'device',
    'key',
  ];
  const closed = [
    'inputs',
    'inputs.billing',
    'inputs.*',
    'inputs.classify2',
    'results',
    'results.thumbnail',
    'results.thumbnail.cost',
    'results.enrich',
    'results.x-billing',
  ];
  const path = fc.oneof(
    { arbitrary: fc.constantFrom(...open), weight: 12 },
    { arbitrary: fc.constantFrom(...closed), weight: 1 },
  );
  const comparing = (path) =>
    fc.record({
      path,
      op: fc.constantFrom('exists', 'eq', 'ne', 'contains', 'matches'),
      value: fc.constantFrom('car', 'PLANT'),
    });
  const few = (of) => fc.array(of, { minLength: 1, maxLength: 2 });
  const leaf = fc.oneof(
    comparing(path),
    fc.record({
      path,
      op: fc.constant('anyMatch'),
      match: fc.record({ conditions: few(comparing(fc.constant('classified'))) }),
    }),
  );
  const conditions = few(fc.oneof(leaf, fc.record({ op: fc.constantFrom('all', 'any'), conditions: few(leaf) })));
  const need = fc.record(
    { operation: fc.constantFrom('classify', 'score', 'x-a', 'billing'), conditions },
    { requiredKeys: [] },
  );
  const definitions = fc.record({ conditions, path, needs: few(need) }).map(({ conditions, path, needs }) => ({
    triggers: [{ conditions }, {}],
    stages: [
      { operation: 'score' },
      { operation: 'x-a', fields: { extra: { path } } },
      { operation: 'x-b', dispatch: 'conditional', needs },
    ],
  }));
  const classify = { properties: ['car'], details: [{ classified: 'car' }] };
  const bare = handOffWith({ classify }, { thumbnail: { url: 'u' } });
  const planted = handOffWith(
    { classify, billing: 'PLANTED', classify2: 'PLANTED', score: 'PLANTED', 'x-a': 'PLANTED' },
    { thumbnail: { url: 'u', cost: 'PLANTED' }, enrich: { a: 'PLANTED' }, 'x-billing': 'PLANTED' },
  );
  let accepted = 0;
  const property = fc.asyncProperty(definitions, async (definition) => {
    const { workflow } = check(definition);
    if (!workflow) return;
    accepted++;
    // As the engine sees it, with the whole hand-off, and as the API's explain does.
    const asEngine = (handOff) => explain({ ...config, workflows: [workflow] }, handOff, 0);
    expect(await asEngine(planted)).toEqual(await asEngine(bare));
    expect(await explainDraft(config, workflow, planted, 0)).toEqual(await asEngine(bare));
  });
  await fc.assert(property, { seed: SEED, numRuns: 300 });
  expect(accepted).toBeGreaterThan(50);
});

test('costly conditions are refused when saved, and a cheap one is not tried on a huge value', async () => {
  const draft = (definition) => checkDraft(config, { tenant, key: 'mine', definition });
  expect((await draft(reading('key', 'matches', '[a-z]{999}x'))).problems[0].message).toContain('units of work');
  expect((await draft({ description: 'x'.repeat(40_000) })).problems[0].message).toContain('32,768 bytes');
  const { workflow } = await draft(reading('inputs.classify.details.*.id', 'ne', 1));
  const details = Array(LIMITS.tenantValues + 1).fill({ id: 2 });
  expect(await explainDraft(config, workflow, handOffWith({ classify: { details } }), 0)).toMatchObject([
    { triggered: false, reason: expect.stringContaining('was not tried') },
  ]);
});

test("a tenant's workflows share their limits, and a version is not used twice", () => {
  const put = (shelf, key, rest = {}, expected = {}) =>
    withWorkflow(shelf, { key, definition: '{}', work: 1, ...rest }, expected);
  const one = put({ workflows: [], deleted: [] }, 'a', { work: 600 });
  expect(() => put(one, 'b', { work: 600 })).toThrow('1200 units of work');
  expect(() => put(one, 'b', { definition: 'x'.repeat(LIMITS.tenantWorkflowsBytes) })).toThrow('131,072 bytes');
  expect(() => Array.from({ length: 25 }).reduce((shelf, _, n) => put(shelf, `k${n}`), one)).toThrow('limit of 25');
  expect(put(one, 'a', { work: 600 }, { match: 'W/"1"' }).workflows).toMatchObject([{ version: 2 }]);
  expect(() => put(one, 'a', {}, { noneMatch: '*' })).toThrow('at version 1');
  const again = put(withoutWorkflow(one, 'a', {}), 'a');
  expect(() => put(again, 'a', {}, { match: '"1"' })).toThrow('at version 2');
});
