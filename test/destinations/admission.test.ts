import { expect, test } from 'vitest';
import { turnLostTo } from '../../lib/destinations/admission.ts';

test.each([
  [{ slowedAt: 1, pace: 10 }, undefined],
  [{ slowedAt: 1, pace: 12.5 }, undefined],
  [{ slowedAt: 2, pace: 5 }, 'slowed'],
  [{ slowedAt: 1, pausedAt: 2 }, 'paused'],
  [{ slowedAt: 1, downAt: 2 }, 'down'],
])('a turn that was booked at a pace of 10, when the state has become %o, is lost to %s', (latest, cause) => {
  expect(turnLostTo({ whenDown: 'hold' }, { admitted: { slowedAt: 1, pace: 10 }, latest }, undefined)).toBe(cause);
});
