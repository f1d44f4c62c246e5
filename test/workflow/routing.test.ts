import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { newRun } from '../../lib/workflow/opening.ts';
import { route } from '../../lib/workflow/routing.ts';
import { hasEnded, hasFailed, isOpen, resultsOf, stageOf } from '../../lib/workflow/run.ts';
import { silenceDue } from '../../lib/workflow/setbacks.ts';
import { cancel, nextDue, retry, settle } from '../../lib/workflow/transitions.ts';
import { SEED } from '../support/fuzz.ts';

const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];
const name = fc.constantFrom(...NAMES);
const condition = fc.record({
  path: name.map((of) => `results.${of}.ok`),
  op: fc.constantFrom('eq', 'ne'),
  value: fc.boolean(),
});
const need = fc.oneof(
  fc.record({ operation: fc.constantFrom(...NAMES, 'classify'), condition }, { requiredKeys: [] }),
  fc.record({ operation: name, outcome: fc.constant('failed') }),
);
const stage = fc.record({
  dispatch: fc.constantFrom('always', 'conditional', 'conditional'),
  needs: fc.array(need, { maxLength: 3 }),
  needsMode: fc.constantFrom('any', 'all'),
  timeoutMs: fc.integer({ min: 1, max: 100 }),
});
/** Any graph, cycles and dangling needs included. */
const plans = fc.array(stage, { maxLength: NAMES.length }).map((stages) => ({
  given: ['classify'],
  stages: stages.map((definition, index) => ({ ...definition, operation: NAMES[index] })),
}));
const events = (...kinds) =>
  fc.array(fc.record({ kind: fc.constantFrom(...kinds), operation: name, ok: fc.boolean(), wait: fc.nat(30) }), {
    maxLength: 40,
    size: 'max',
  });

/** Plays events as the functions would, and returns every state that the run was in. */
function play(plan, script) {
  let now = 0;
  let nonces = 0;
  const actor = () => ({ now, nonce: String(nonces++) });
  const looked = (stage) =>
    silenceDue(stage) <= now ? { ...stage, dispatch: { ...stage.dispatch, silentSince: 0 } } : stage;
  const routed = (seen) => {
    const run = { ...seen, stages: seen.stages.map(looked) };
    const results = Object.fromEntries([...resultsOf(run)].map(([operation, text]) => [operation, JSON.parse(text)]));
    return route(run, { ...actor(), plan, facts: { results }, targetOf: () => ({ mode: 'callback' }) });
  };
  const settled = (run, operation, outcome) => settle(run, { operation }, outcome, actor());
  const steps = {
    route: routed,
    result: (run, { operation, ok }) =>
      settled(run, operation, { state: 'resolved', result: JSON.stringify({ ok }), digest: String(ok) }),
    failure: (run, { operation }) => settled(run, operation, { state: 'failed', reason: 'gave up' }),
    cancel: (run, { wait }) => (wait < 6 ? cancel(run, actor()) : run),
    retry: (run, { operation }) => retry(run, operation, actor()),
  };

  const history = [routed(newRun({ retentionMs: 1_000_000 }, plan, { inputs: '{}', plan: '{}' }))];
  for (const event of script) {
    now += event.wait;
    history.push(steps[event.kind](history.at(-1), event));
  }
  // From here on nothing arrives, and only the sweeper acts.
  for (let sweeps = 0; sweeps <= 2 * NAMES.length + 1; sweeps++) {
    const due = nextDue(history.at(-1), Number.POSITIVE_INFINITY);
    if (due === undefined) break;
    now = Math.max(now, due);
    history.push(routed(history.at(-1)));
  }
  return history;
}

const distinct = (values) =>
  new Set(values.map((value) => JSON.stringify(value, (key, part) => (key === 'silentSince' ? undefined : part)))).size;
const KINDS = ['route', 'route', 'result', 'result', 'failure', 'cancel'];
const forAll = (script, check) =>
  fc.assert(
    fc.property(plans, script, (plan, list) => check(play(plan, list), plan)),
    { seed: SEED, numRuns: 1000 },
  );

test('in any order of events, a stage is dispatched at most once and has one outcome', async () => {
  await forAll(events(...KINDS), (history, plan) => {
    for (const index of plan.stages.keys()) {
      const states = history.map(({ stages }) => stages[index]);
      const dispatches = distinct(states.flatMap(({ dispatch }) => dispatch ?? []));
      expect(dispatches).toBeLessThanOrEqual(1);
      expect(distinct(states.filter(hasEnded).map(({ state, by, result }) => [state, by, result]))).toBe(dispatches);
    }
  });
});

test('with manual retries too, a round has one dispatch and one outcome, and a result is final', async () => {
  await forAll(events(...KINDS, 'retry', 'retry'), (history, plan) => {
    for (const index of plan.stages.keys()) {
      const fired = history.map(({ stages }) => stages[index]).filter(({ dispatch }) => dispatch);
      for (const round of Map.groupBy(fired, ({ dispatch }) => dispatch.round).values()) {
        expect(distinct(round.map(({ dispatch }) => dispatch))).toBe(1);
        expect(distinct(round.filter(hasEnded).map(({ state, by }) => [state, by]))).toBe(1);
      }
      const resolved = fired.find(({ state }) => state === 'resolved');
      if (resolved) expect(fired.at(-1)).toMatchObject({ state: 'resolved', result: resolved.result });
    }
  });
});

test('a running run is always due some time, and the sweeper alone ends it in the right state', async () => {
  const seen = new Set();
  await forAll(events(...KINDS, 'retry'), (history, plan) => {
    for (const run of history) {
      if (run.state === 'running')
        expect(nextDue(run, Number.POSITIVE_INFINITY)).toBeLessThan(Number.POSITIVE_INFINITY);
      else expect(run.stages.filter((stage) => isOpen(stage) || stage.state === 'waiting')).toEqual([]);
    }
    const { state, stages } = history.at(-1);
    const fired = plan.stages.filter((_, index) => stages[index].state !== 'skipped');
    const takenUp = fired.flatMap(({ operation, needs }) => {
      const named = needs.flatMap((need) => (need.outcome ? need.operation : []));
      const atFiring = history.find((run) => stageOf(run, operation).dispatch);
      return atFiring.stages.some((other) => named.includes(other.operation) && hasFailed(other)) ? named : [];
    });
    const failed = stages.some(
      ({ state, operation }) => ['failed', 'timedOut'].includes(state) && !takenUp.includes(operation),
    );
    if (state !== 'cancelled') expect(state).toBe(fired.length === 0 ? 'noResult' : failed ? 'failed' : 'completed');
    seen.add(state);
  });
  expect([...seen].sort()).toEqual(['cancelled', 'completed', 'failed', 'noResult']);
});

test('a cancelled run stays cancelled, and fires nothing more', async () => {
  await forAll(events(...KINDS, 'cancel', 'retry'), (history) => {
    const since = history.findIndex(({ state }) => state === 'cancelled');
    const states = history
      .slice(since < 0 ? history.length : since)
      .map((run) => [run.state, run.stages.map(({ state }) => state)]);
    expect(distinct(states)).toBeLessThanOrEqual(1);
  });
});

test('a stage that fired for another reason does not take up a later failure', () => {
  const always = (operation) => ({ operation, dispatch: 'always', needs: [], timeoutMs: 99 });
  const needs = [{ operation: 'a' }, { operation: 'b', outcome: 'failed' }];
  const plan = { given: [], stages: [always('a'), always('b'), { ...always('c'), dispatch: 'conditional', needs }] };
  const finalState = (...script) =>
    play(
      plan,
      [...script, ['result', 'c']].flatMap(([kind, operation]) => [
        { kind, operation, wait: 0 },
        { kind: 'route', wait: 0 },
      ]),
    ).at(-1).state;
  expect(finalState(['result', 'a'], ['failure', 'b'])).toBe('failed');
  expect(finalState(['failure', 'b'], ['result', 'a'])).toBe('completed');
});

test('a condition on `operation` sees each of the stages that end together', () => {
  const always = (operation) => ({ operation, dispatch: 'always', needs: [], timeoutMs: 99 });
  const upon = (operation, value) => ({
    ...{ ...always(operation), dispatch: 'conditional' },
    needs: [{ condition: { path: 'operation', op: 'eq', value } }],
  });
  const plan = { given: [], stages: [always('a'), always('b'), upon('c', 'a'), upon('d', 'b')] };
  const script = [{ kind: 'result', operation: 'a' }, { kind: 'result', operation: 'b' }, { kind: 'route' }];
  const routed = play(
    plan,
    script.map((event) => ({ ...event, wait: 1 })),
  )[3];
  expect(routed.stages.map(({ state }) => state)).toEqual(['resolved', 'resolved', 'dispatched', 'dispatched']);
});
