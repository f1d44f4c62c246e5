import { expect, test } from 'vitest';
import { checkQuotas, hasRoom } from '../../lib/local/quotas.ts';
import { rescale } from '../../lib/local/scaling.ts';

const FIRST = { slots: 5, at: 0 };

test('a mapping that is full adds 300 invocations a minute, up to its limit', () => {
  expect(rescale(FIRST, 5, 1250, 60_000).slots).toBe(305);
  expect(rescale(FIRST, 5, 50, 60_000).slots).toBe(50);
});

test('one that is not full stays at five, and one that is quiet falls back to five', () => {
  expect(rescale(FIRST, 3, 50, 60_000).slots).toBe(5);
  expect(rescale({ slots: 50, at: 0 }, 0, 50, 60_000).slots).toBe(5);
  expect(rescale({ slots: 50, at: 0 }, 20, 50, 60_000).slots).toBe(21);
});

test('functions share what the account has left after reservations', () => {
  const [reserved, a, b] = [{ reservedConcurrency: 2 }, {}, {}];
  const room = (spec, running) => hasRoom(spec, running, [reserved, a, b], 4);
  expect([room(a, [b]), room(a, [a, b]), room(reserved, [a, b]), room(reserved, [reserved, reserved])]).toEqual([
    true,
    false,
    true,
    false,
  ]);
});

test('a deploy fails where Lambda would fail it', () => {
  const fn = { id: 'f', name: 'engine', timeoutMs: 30_000 };
  const deploy = (own, visibilityMs, account) => () =>
    checkQuotas({ functions: [{ ...fn, ...own }], mappings: [{ functionId: 'f', visibilityMs }] }, account);
  expect(deploy({}, 30_000, 10)).not.toThrow();
  expect(deploy({ reservedConcurrency: 1 }, 30_000, 10)).toThrow('keeps 100 unreserved');
  expect(deploy({}, 29_000, 1000)).toThrow('less than the timeout of engine');
});
