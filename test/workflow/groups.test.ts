import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { conditionSchema } from '../../lib/config/condition-schema.ts';
import { testConditions } from '../../lib/engine/conditions.ts';
import { SAMPLE_RUN } from '../../lib/sdk/testing/sample-run.ts';
import { evaluateCondition } from '../../lib/workflow/conditions.ts';
import { newRun } from '../../lib/workflow/opening.ts';
import { evaluateNeed, route } from '../../lib/workflow/routing.ts';
import { settle } from '../../lib/workflow/transitions.ts';
import { evaluateTrigger } from '../../lib/workflow/triggers.ts';
import { load, mistakes } from '../support/config.ts';
import { SEED } from '../support/fuzz.ts';

const fileWith = (definition, services = {}) => ({ workflows: { definitions: { a: definition } }, services });
const workflowOf = (definition, services?) => load(fileWith(definition, services)).config.workflows[0];
const mistakesOf = (definition, services?) =>
  mistakes(fileWith(definition, services)).map((line) => line.replace(/^.*error: (workflows.definitions.a.)?/, ''));
const is = (path, op, value?) => ({ path, op, value });
const when = (operation, ...needs) => ({ operation, dispatch: 'conditional', needs });

describe('anyMatch', () => {
  const sureCar = (conditionMode?) =>
    conditionSchema.parse({
      ...{ path: 'inputs.seen', op: 'anyMatch', field: 'A sure car' },
      match: { conditionMode, conditions: [is('classified', 'eq', 'car'), is('confidence', 'gt', 0.9)] },
    });
  const on = (seen, mode?) => evaluateCondition(sureCar(mode), { inputs: { seen } });
  const apart = [
    { classified: 'person', confidence: 0.5 },
    { classified: 'car', confidence: 0.4 },
    { classified: 'person', confidence: 0.99 },
  ];

  test('takes one and the same object, and tells of the closest', () => {
    expect(on(apart)).toEqual({
      holds: false,
      reason: 'inputs.seen anyMatch is false (object 2 of 3 is closest: confidence gt 0.9 is false (found 0.4))',
    });
    expect(on(apart, 'any').holds).toBe(true);
    expect(on([...apart, { classified: 'car', confidence: 0.95 }])).toMatchObject({
      holds: true,
      reason: expect.stringContaining('object 4 of 4'),
    });
  });

  test.each([[[]], [['car', null, [{ x: 1 }]]], [{ x: 1 }], [undefined]])(
    'finds no object in %j, even for ne',
    (seen) => {
      const condition = conditionSchema.parse({
        path: 'inputs.seen',
        op: 'anyMatch',
        match: { conditions: [is('y', 'ne', 1)] },
      });
      expect(evaluateCondition(condition, { inputs: { seen } }).holds).toBe(false);
    },
  );
});

test('a group means what its members do, wherever their documents are kept', async () => {
  const paths = ['inputs.n', 'inputs.m', 'results.a.n', 'results.given.n', 'results.none.n', 'recordingTimestamp'];
  const leaf = fc.record({ path: fc.constantFrom(...paths), op: fc.constantFrom('eq', 'ne'), value: fc.nat(1) });
  const group = (of) =>
    fc.record({ op: fc.constantFrom('all', 'any'), conditions: fc.array(of, { minLength: 1, maxLength: 3 }) });
  const values = { 'inputs.n': 1, 'inputs.m': 0, 'results.a.n': 0, 'results.given.n': 1 };
  const truth = ({ op, path, value, conditions }) =>
    conditions ? conditions[op === 'all' ? 'every' : 'some'](truth) : (values[path] === value) === (op === 'eq');
  const documents = { read: async (document) => document.key ?? document };
  const property = fc.asyncProperty(group(fc.oneof(leaf, group(leaf))), fc.boolean(), async (condition, isLarge) => {
    const kept = (text) => (isLarge ? { key: text, bytes: 10 } : text);
    const plan = { given: [], stages: [{ operation: 'a', needs: [] }, when('b', { condition })] };
    const blank = newRun(SAMPLE_RUN, plan, { inputs: kept('{"n":1,"m":0}'), givenResults: kept('{"given":{"n":1}}') });
    let run = { ...blank, stages: [{ operation: 'a', state: 'resolved', result: kept('{"n":0}') }, blank.stages[1]] };
    for (const _pass of ['reading', 'from what was kept']) {
      const tested = await testConditions(documents, run, plan);
      expect(evaluateNeed(plan.stages[1].needs[0], new Map(), tested.knowledge).holds).toBe(truth(condition));
      run = tested.run;
    }
  });
  await fc.assert(property, { seed: SEED, numRuns: 200 });
});

describe('a trigger', () => {
  const facts = {
    key: 'k',
    device: { deviceKey: 'gate', siteIds: ['north', 'east'], groupIds: ['outdoor'] },
    inputs: { classify: { details: [{ classified: 'car' }, { classified: 'person' }] } },
  };
  const verdict = (trigger, time = '2026-09-21T12:00Z') =>
    evaluateTrigger(workflowOf({ triggers: [trigger] }).triggers[0], facts, Date.parse(time) / 1000);
  const either = { conditionMode: 'any', conditions: [is('key', 'eq', 'no'), is('key', 'eq', 'k')] };

  test.each([
    [{ siteIds: ['south', 'east'], groupIds: ['outdoor'], classifications: ['bus', 'person'] }, true, 'site "east"'],
    [{ siteIds: ['south'] }, false, '(found "north", "east")'],
    [{ groupIds: ['indoor'] }, false, '(found "outdoor")'],
    [{ classifications: ['bus'] }, false, '(found "car", "person")'],
    [either, true, 'key eq "k" is true'],
    [{ ...either, conditionMode: 'all' }, false, 'key eq "no" is false'],
    [{ ...either, siteIds: ['south'] }, false, 'sites'],
    [{ ...either, devices: [{ key: 'dock' }] }, false, 'devices'],
    [{ conditionMode: 'any', conditions: [] }, true, 'every hand-off'],
  ])('with %j is %s', (trigger, holds, reason) => {
    expect(verdict(trigger)).toEqual({ holds, reason: expect.stringContaining(reason) });
  });

  test("gives a night to the day on which it starts, on that zone's clock", () => {
    const night = { hours: '22:00 – 6:00', days: ['Saturday'], timezone: 'Europe/Brussels' };
    // The clocks go back in this night.
    const times = ['24T03:00', '24T19:59', '24T20:00', '25T04:59', '25T05:00', '25T21:30'];
    expect(times.map((time) => verdict(night, `2026-10-${time}Z`).holds)).toEqual([
      false,
      false,
      true,
      true,
      false,
      false,
    ]);
  });
});

test('what cannot be meant is refused at its place', () => {
  const nested = (depth) => (depth === 0 ? is('key', 'exists') : { op: 'all', conditions: [nested(depth - 1)] });
  const wrong = (...conditions) => mistakesOf({ triggers: [{ conditions }] }).join();
  expect([wrong(nested(8)), wrong(...Array(256).fill(nested(0)))]).toEqual(['', '']);
  expect(wrong(nested(9))).toContain('deeper than the limit of 8');
  expect(wrong(...Array(257).fill(nested(0)))).toContain('conditions[256] is past the limit of 256');
  expect(wrong({ op: 'any', conditions: [] })).toContain('conditions must not be empty');
  expect(wrong({ ...nested(1), path: 'key' })).toContain('path does not belong to all');
  expect(wrong({ path: 'inputs.a', op: 'anyMatch' })).toContain('match is missing');
  expect(wrong({ path: 'inputs.a', op: 'anyMatch', match: { conditions: [nested(1)] } })).toContain(
    'op cannot be "all"',
  );
  expect(mistakesOf({ stages: [when('b', { condition: nested(0), conditions: [] })] }).join()).toContain('keep one');
  for (const hours of ['10pm-6am', '25:00-06:00', '06:00-06:00'])
    expect(mistakesOf({ triggers: [{ hours }] }).join()).toContain('triggers[0].hours');
});

test("a stage's parameters are checked against its service's, and get their defaults", () => {
  const params = [
    { name: 'size', type: 'number', default: 320 },
    { name: 'format', type: 'select', options: ['jpeg', 'png'], required: true },
    { name: 'blur', type: 'boolean', default: false },
  ];
  const using = (values) => [{ stages: [{ operation: 'b', params: values }] }, { b: { params } }];
  expect(workflowOf(...using({ format: 'png', blur: 'yes' })).stages[0].params).toEqual({
    size: 320,
    format: 'png',
    blur: true,
  });
  expect(mistakesOf(...using({ sise: 1, size: 'big' })).sort()).toEqual([
    'stages[0].params.format is missing; this operation requires it',
    'stages[0].params.sise is not a parameter of this operation; did you mean "size"?',
    'stages[0].params.size must be a number, not text',
  ]);
});

test('a need on a skip holds once nothing can make that stage fire, whatever else is open', () => {
  const { stages } = workflowOf({
    stages: [
      { operation: 'slow' },
      { operation: 'read' },
      when('open', { operation: 'read', conditions: [is('results.read.known', 'eq', true)] }),
      when('ring', { operation: 'open', outcome: 'skipped' }),
      when('log', { operation: 'ring', outcome: 'skipped' }),
    ],
  });
  const plan = { stages, given: [] };
  const step = (run, results) =>
    route(run, { now: 0, nonce: 'n', plan, facts: { results }, targetOf: () => ({ mode: 'callback' }) });
  const states = (run) => run.stages.slice(2).map(({ state }) => state);
  const opened = step(newRun(SAMPLE_RUN, plan, {}), {});
  const read = settle(opened, { operation: 'read' }, { state: 'resolved', result: '{}' }, { now: 0, nonce: 'm' });
  expect(states(opened)).toEqual(['waiting', 'waiting', 'waiting']);
  expect(states(step(read, { read: { known: false } }))).toEqual(['skipped', 'dispatched', 'waiting']);
  expect(states(step(read, { read: { known: true } }))).toEqual(['dispatched', 'skipped', 'dispatched']);
});
