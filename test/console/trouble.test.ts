import { expect, test } from 'vitest';
import { onsetOf } from '../../lib/console/browser/destinations/trouble.ts';

const at = (hour) => `2026-09-24T0${hour}:00:00.000Z`;
const failed = (...hours) => hours.map((hour) => ({ at: at(hour), error: 'the endpoint answered 401' }));

test.each([
  ['the first failure after the last delivery', { recentFailures: failed(5, 3, 1) }, { at: at(3), orEarlier: false }],
  ['the oldest failure that is kept, or before', { recentFailures: failed(5, 4) }, { at: at(4), orEarlier: true }],
  ['its change of state', { state: 'down', since: at(6), recentFailures: failed(5) }, { at: at(6), orEarlier: false }],
  ['no time, once it has delivered again', { slowedTo: 5, recentFailures: failed(1) }, undefined],
])('a destination is in trouble since %s', (_, health, onset) => {
  expect(onsetOf({ state: 'healthy', since: at(0), lastDeliveredAt: at(2), ...health })).toEqual(onset);
});
