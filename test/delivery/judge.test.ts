import { expect, test } from 'vitest';
import { judge } from '../../lib/delivery/health/judge.ts';
import { silenceOf } from '../../lib/delivery/leases.ts';
import { CLEAN_FLOW, step } from '../../lib/delivery/policy.ts';
import { leaseHeaders } from '../../lib/delivery/terms.ts';
import { oweSetbacks } from '../../lib/workflow/setbacks.ts';

const T = Date.parse('2026-09-24T10:00:00Z');
const at = (seconds) => T + seconds * 1000;
const setback = (cause, seconds) => ({ cause, at: at(seconds), error: cause });
const verdict = (now, { setbacks = [], unclaimed, ...state }) =>
  judge({ state: { flow: CLEAN_FLOW, ...state }, setbacks, unclaimed }, at(now));

test('failures count until a stage resolves in a later minute, and the newest gives the cause', () => {
  const setbacks = [setback('timedOut', 130), setback('refused', 70), setback('failed', 10)];
  expect(verdict(200, { setbacks, lastResolvedAt: at(65) })).toEqual({
    cause: 'timedOut',
    since: at(70),
    reason: 'timedOut',
  });
  expect(verdict(200, { setbacks, lastResolvedAt: at(180) })).toBeUndefined();
  expect(verdict(200, {})).toBeUndefined();
});

test('a stamp that was skipped, since its minute had one, would have changed nothing', () => {
  for (const cause of ['refused', 'silent']) {
    for (let failedAt = 0; failedAt < 180; failedAt += 7) {
      const withStamp = (seconds) =>
        verdict(200, { setbacks: [setback(cause, failedAt)], lastResolvedAt: at(seconds), lastHeardAt: at(seconds) });
      expect(withStamp(119)).toEqual(withStamp(60));
    }
  }
});

test('any sign of a worker ends silence, and does not make up for a failure', () => {
  expect(verdict(200, { setbacks: [setback('silent', 0)], lastHeardAt: at(60) })).toBeUndefined();
  expect(verdict(200, { setbacks: [setback('failed', 0)], lastHeardAt: at(60) }).cause).toBe('failed');
});

test('stages are unclaimed after two minutes or half their time, unless a worker is at work', () => {
  const waiting = (deadline) => ({ since: T, deadline: at(deadline) });
  const causes = [
    [119, { unclaimed: waiting(3600) }],
    [120, { unclaimed: waiting(3600) }],
    [10, { unclaimed: waiting(20) }],
    [600, { unclaimed: waiting(3600), lastHeardAt: at(480) }],
    [600, { unclaimed: waiting(3600), lastClaimAt: at(400) }],
  ].map(([now, evidence]) => verdict(now, evidence)?.cause);
  expect(causes).toEqual([undefined, 'unclaimed', 'unclaimed', undefined, 'unclaimed']);
});

test('three 429s in a row are throttling, and one delivery ends it', () => {
  const answer = (flow, [seconds, kind]) =>
    step(
      flow,
      { kind: 'attempted', verdict: kind, runId: 'r', startedAt: at(seconds), retries: { retryDelaysMs: [] } },
      { whenDown: 'hold' },
      at(seconds),
    );
  const after = (...kinds) => verdict(100, { flow: [...kinds.entries()].reduce(answer, CLEAN_FLOW) })?.cause;
  expect(after('throttled', 'throttled')).toBeUndefined();
  expect(after('throttled', 'throttled', 'throttled')).toBe('throttled');
  expect(after('throttled', 'throttled', 'throttled', 'delivered', 'throttled')).toBeUndefined();
});

test.each([
  ['never heard, after a minute', undefined, 1, 0],
  ['never heard, after two', undefined, 2, 1],
  ['heard after 3 minutes, when the next heartbeat is only just due', 3, 7, 0],
  ['heard after 3 minutes, when that is a minute late', 3, 8, 3 * 60_000 + 1],
  ['heard after an hour, and then not for six minutes', 60, 66, 60 * 60_000 + 1],
])('the silence of a worker that was %s', (_name, heard, now, since) => {
  expect(silenceOf(1, heard && heard * 60_000 + 1, 86_400_000, now * 60_000 + 1)).toBe(since);
});

test('a worker is told that it has no lease only where it can then wait a minute to be heard', () => {
  const told = (timeoutMs, leaseMs?) => leaseHeaders({ timeoutMs }, leaseMs)['Stagewire-Heartbeat-Timeout'];
  expect([told(60_000), told(60_000, 30_000), told(480_000)]).toEqual([undefined, '30', '0']);
  expect(silenceOf(1, undefined, 480_000, 90_000)).toBe(0);
});

test("a failure owes its listing anew, though its stage's silence still seems to owe one", () => {
  const dispatch = { mode: 'callback', silentSince: 1 };
  const before = {
    state: 'running',
    stages: [{ state: 'dispatched', dispatch }],
    events: [{ name: 'f0', type: 'setback', at: 2 }],
  };
  const after = { ...before, stages: [{ state: 'failed', dispatch, endedAt: 3 }] };
  expect(oweSetbacks(before, after, 3).events).toEqual([{ name: 'f0', type: 'setback', at: 3 }]);
});
