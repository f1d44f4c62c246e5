import { expect, test } from 'vitest';
import { attemptOf } from '../../lib/destinations/retries.ts';
import { traceparentOf } from '../../lib/destinations/traceparent.ts';

const policy = { maxRetries: 3, retryDelaysMs: [1000, 5000] };
const attempt = (receipt, trial = {}) =>
  attemptOf({ outcome: 'unavailable', error: 'down', ...receipt }, policy, {
    ...{ round: 1, earlier: 0, startedAt: 0, endedAt: 0, random: 0.5 },
    ...trial,
  });

test('retries follow the delays, the last repeats, and then the stage fails', () => {
  const attempts = [0, 1, 2, 3].map((earlier) => attempt({}, { earlier }));
  expect(attempts.map(({ retryAt, outcome }) => retryAt ?? outcome)).toEqual([1000, 5000, 5000, 'failed']);
});

test('jitter moves a delay by a fifth at most', () => {
  expect([0, 0.9999].map((random) => attempt({}, { random }).retryAt)).toEqual([800, 1200]);
});

test('Retry-After replaces the delay, up to an hour, and adds no attempt', () => {
  expect(attempt({ retryAfterMs: 7000 }).retryAt).toBe(7000);
  expect(attempt({ retryAfterMs: Number.POSITIVE_INFINITY }).retryAt).toBe(3_600_000);
  expect(attempt({ retryAfterMs: 7000 }, { earlier: 3 }).outcome).toBe('failed');
});

test('a refusal is final', () => {
  expect(attempt({ outcome: 'refused' })).toMatchObject({ outcome: 'failed', error: 'down' });
});

test('any traceId gives a valid traceparent, and a W3C id or a UUID stays itself', () => {
  for (const traceId of ['a\r\nb: ₹', '0'.repeat(32)]) {
    expect(traceparentOf(traceId)).toMatch(/^00-(?!0{32})[0-9a-f]{32}-[0-9a-f]{16}-01$/);
  }
  expect(traceparentOf('4BF92F35-77B3-4DA6-A3CE-929D0E0E4736')).toContain('-4bf92f3577b34da6a3ce929d0e0e4736-');
});
