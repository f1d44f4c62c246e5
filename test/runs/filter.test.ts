import { expect, test } from 'vitest';
import { parseTime } from '../../lib/runs/filter.ts';

const NOW = Date.UTC(2027, 2, 10);

test.each([
  ['2027-02-28', Date.UTC(2027, 1, 28)],
  ['2027-02-28T10:00:00 02:00', Date.UTC(2027, 1, 28, 8)],
  ['1790258400', 1_790_258_400_000],
  ['2d', Date.UTC(2027, 2, 8)],
])('a filter reads the time %s', (text, time) => {
  expect(parseTime('since', text, NOW)).toBe(time);
});

test.each(['2027-02-31', '2027-02-29T10:00:00Z', '2027-02-28T25:00:00Z'])('a filter refuses %s', (text) => {
  expect(() => parseTime('since', text, NOW)).toThrow('since must be an ISO 8601 time');
});

test.each([
  ['1791000000.25', 1_791_000_000_250],
  ['1791000000250', 1_791_000_000_250],
  ['2000000000', 2_000_000_000_000],
  ['0', 0],
])('a filter reads %s as Unix time', (text, time) => {
  expect(parseTime('from', text, NOW)).toBe(time);
});

test.each(['2026', '202609', '20260924', '2026092414', '202609241400', '20260924140000'])(
  '%s is no Unix time',
  (text) => {
    expect(() => parseTime('from', text, NOW)).toThrow('from looks like a date');
  },
);
