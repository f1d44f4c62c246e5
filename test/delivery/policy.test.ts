import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  allowance,
  CLEAN_FLOW,
  hasCalmed,
  needsPump,
  nextStart,
  spendsAttempt,
  step,
  verdictOf,
} from '../../lib/delivery/policy.ts';
import { SEED } from '../support/fuzz.ts';

const HOLD = { whenDown: 'hold' };
const RETRIES = { maxRetries: 5, retryDelaysMs: [5000, 30_000, 600_000] };
const T = 1_800_000_000_000;
const SEEDED = { seed: SEED, numRuns: 200 };

const attempt = (verdict, startedAt, more = {}) => ({
  kind: 'attempted',
  verdict,
  runId: `run${Math.random()}`,
  startedAt,
  retries: RETRIES,
  ...more,
});
/** One attempt after the other, a millisecond apart. */
const after = (verdicts, { from = CLEAN_FLOW, at = T, limits = HOLD, ...more } = {}) =>
  verdicts.reduce((flow, verdict, index) => step(flow, attempt(verdict, at + index, more), limits, at + index), from);
const times = (count, verdict) => Array(count).fill(verdict);
const room = (flow, now, limits = HOLD, open = 0) => allowance(flow, limits, { open, atOnce: 100 }, now);
const DOWN = after(times(5, 'failed'));

test.each([
  [{ outcome: 'delivered', status: 204 }, 'delivered', 'delivered'],
  [{ outcome: 'unavailable', status: 503 }, 'failed', 'failed'],
  [{ outcome: 'unavailable', status: 429 }, 'throttled', 'failed'],
  [{ outcome: 'refused', status: 302, ofEndpoint: true }, 'misdirected', 'refused'],
  [{ outcome: 'refused', status: 422 }, 'refused', 'refused'],
])('%j is %s under hold, and %s under fail', (receipt, ...verdicts) =>
  expect(['hold', 'fail'].map((whenDown) => verdictOf({ whenDown }, receipt))).toEqual(verdicts),
);

describe('the breaker', () => {
  test('opens at the fifth failure in a row, and not for five among successes', () => {
    expect([after(times(4, 'failed')).breaker.state, DOWN.breaker.state]).toEqual(['closed', 'open']);
    expect(after(times(5, ['failed', ...times(50, 'delivered')]).flat()).breaker.state).toBe('closed');
  });

  test('stays closed for one run that always fails, unless the answer is about the endpoint', () => {
    expect(after(times(20, 'failed'), { runId: 'one' }).breaker.state).toBe('closed');
    expect(after(times(5, 'misdirected'), { runId: 'one' }).breaker.state).toBe('open');
  });

  test.each(['failed', 'misdirected', 'throttled', 'refused', 'crashed'])('is not closed by %s', (verdict) =>
    expect(after([verdict], { from: DOWN, at: T + 9000 }).breaker.state).toBe('open'),
  );

  test('is closed by a delivery, and by becoming a pull destination', () => {
    expect(after(['delivered'], { from: DOWN, at: T + 9000 }).breaker).toEqual({ state: 'closed', since: T + 9000 });
    expect(step(DOWN, { kind: 'pulled' }, HOLD, T + 9).breaker).toEqual({ state: 'closed', since: T + 9 });
  });

  test('lets one probe through, at the retry delays and five minutes apart at most', () => {
    const waits = [];
    for (let [flow, at] = [DOWN, T + 4]; waits.length < 3; flow = after(['failed'], { from: flow, at })) {
      const next = nextStart(flow, HOLD);
      expect([room(flow, next - 1), room(flow, next), room(flow, next, HOLD, 1)]).toEqual([0, 1, 0]);
      waits.push(next - at);
      at = next;
    }
    expect(waits).toEqual([5000, 30_000, 300_000]);
  });

  test('is not put off by requests that left before it opened, and is hurried by a resume', () => {
    expect(step(DOWN, attempt('failed', T), HOLD, T + 100).breaker).toEqual(DOWN.breaker);
    expect(room(step(DOWN, { kind: 'hurried' }, HOLD, T + 100), T + 100)).toBe(1);
  });

  test('holds nothing back under whenDown: fail, where every failure spends an attempt', () => {
    const fail = { whenDown: 'fail' };
    expect([room(DOWN, T + 5, fail), spendsAttempt('failed', DOWN, fail)]).toEqual([100, true]);
    const spent = (flow) =>
      ['failed', 'misdirected', 'throttled', 'refused'].filter((each) => spendsAttempt(each, flow, HOLD));
    expect([spent(CLEAN_FLOW), spent(DOWN)]).toEqual([['failed', 'refused'], ['refused']]);
  });
});

describe('the pace', () => {
  test('is ten a second however many requests met the 429 together, on either path', () => {
    let flow = CLEAN_FLOW;
    for (let n = 1; n <= 10; n++) {
      flow = step(flow, attempt('throttled', T, { retryAfterMs: 7000 }), HOLD, T + n);
      flow = step(flow, { kind: 'throttled', until: T + 1000 }, HOLD, T + n);
    }
    expect([flow.pace.perSecond, nextStart(flow, HOLD), flow.breaker.state]).toEqual([10, T + 7010, 'closed']);
  });

  test('starts at half the rate limit, halves at a further 429, grows in calm, and ends with the backlog', () => {
    const limits = { ...HOLD, rateLimit: 8 };
    const first = after(['throttled'], { limits });
    const second = after(['throttled'], { from: first, at: T + 2000, limits });
    const calm = after(['delivered'], { from: second, at: T + 9000, limits });
    const emptied = step(calm, { kind: 'emptied' }, limits, T + 9001);
    expect([first, second, calm, emptied].map(({ pace }) => pace?.perSecond)).toEqual([4, 2, 2.5, undefined]);
  });
});

test('a destination goes direct again after ten quick seconds, and never while it has a limit', () => {
  const quick = (from, at, took = 50) => step(from, attempt('delivered', at - took), HOLD, at);
  const begun = quick(CLEAN_FLOW, T);
  const slow = quick(quick(begun, T + 5000, 2001), T + 10_000);
  expect([quick(begun, T + 9999), quick(begun, T + 10_000), slow].map((flow) => hasCalmed(flow, T - 1))).toEqual([
    false,
    true,
    false,
  ]);
  expect(hasCalmed(quick(begun, T + 10_000), T + 1)).toBe(false);
  expect([HOLD, { rateLimit: 500 }, { maxConcurrency: 9 }].map((limits) => needsPump(begun, limits, T))).toEqual([
    false,
    true,
    true,
  ]);
});

test('after a crash requests go one by one, each naming its row, until one has ended', () => {
  const started = step(step(CLEAN_FLOW, { kind: 'crashed' }, HOLD, T), { kind: 'started', row: 'a' }, HOLD, T);
  expect([room(started, T), started.suspect]).toEqual([1, { row: 'a' }]);
  expect(['crashed', 'failed'].map((verdict) => room(after([verdict], { from: started }), T + 1))).toEqual([1, 100]);
});

/** Plays a pump that starts all it may whenever it looks, against any answers, resumes and crashes. */
function play(limits, moves) {
  let [flow, now, most] = [CLEAN_FLOW, T, 0];
  const [open, starts] = [[], []];
  for (const { wait, event } of moves) {
    now += wait;
    if (event === 'hurried' || event === 'emptied') flow = step(flow, { kind: event }, limits, now);
    else if (event && open.length > 0) flow = step(flow, attempt(event, open.shift()), limits, now);
    // It is stored and read again, as by the next pump.
    flow = JSON.parse(JSON.stringify(flow));
    while (room(flow, now, limits, open.length) > 0) {
      expect(now).toBeGreaterThanOrEqual(flow.quietUntil ?? 0);
      flow = step(flow, { kind: 'started', row: 'any' }, limits, now);
      starts.push(now);
      most = Math.max(most, open.push(now));
    }
  }
  return { starts, most };
}

test('whatever happens, maxConcurrency is never passed and no stretch of time holds more than rateLimit allows', async () => {
  const limits = fc.record({
    whenDown: fc.constantFrom('hold', 'fail'),
    maxConcurrency: fc.integer({ min: 1, max: 12 }),
    rateLimit: fc.constantFrom(0.01, 0.5, 3, 11, 70, 500),
  });
  const event = fc.constantFrom(
    undefined,
    'delivered',
    'delivered',
    'failed',
    'throttled',
    'refused',
    'hurried',
    'emptied',
  );
  const moves = fc.array(fc.record({ wait: fc.nat(1500), event }), { minLength: 30, maxLength: 80 });
  await fc.assert(
    fc.property(limits, moves, (given, played) => {
      const { starts, most } = play(given, played);
      expect(most).toBeLessThanOrEqual(given.maxConcurrency);
      const excess = starts.flatMap((from, first) =>
        starts.slice(first).map((to, count) => count - (given.rateLimit * (to - from + 100)) / 1000),
      );
      expect(Math.max(...excess)).toBeLessThan(0.001);
    }),
    SEEDED,
  );
});

test.each([0.5, 5, 500])(
  'a backlog goes at its rateLimit of %d, though the pump looks only every 40 ms',
  (rateLimit) => {
    let [flow, started] = [CLEAN_FLOW, 0];
    for (let now = T; now < T + 60_000; now += 40) {
      for (; room(flow, now, { rateLimit }) > 0; started++)
        flow = step(flow, { kind: 'started', row: 'any' }, { rateLimit }, now);
    }
    expect(Math.abs(started - 60 * rateLimit)).toBeLessThanOrEqual(1 + rateLimit / 10);
  },
);
