import { expect, test } from 'vitest';
import { evaluateTrigger } from '../../lib/workflow/triggers.ts';
import { load, mistakes } from '../support/config.ts';

const configOf = (sample) => ({ workflows: { definitions: { some: { triggers: [{ sample }] } } } });
const keys = Array.from({ length: 4000 }, (_, n) => `yard/${1790258400 + n}.mp4`);

function taken(sample) {
  const [trigger] = load(configOf(sample)).config.workflows[0].triggers;
  return keys.filter((key) => evaluateTrigger(trigger, { key }, 0).holds);
}

test('a sample takes its share, and a larger one takes those recordings too', () => {
  expect(taken(0.05).length / keys.length).toBeCloseTo(0.05, 1);
  expect(taken(0.5).length / keys.length).toBeCloseTo(0.5, 1);
  expect(taken(0.5)).toEqual(expect.arrayContaining(taken(0.05)));
  expect([taken(0), taken(1)]).toEqual([[], keys]);
});

test('a percentage is a mistake', () => {
  expect(mistakes(configOf(5))).toEqual([expect.stringMatching(/error: .*sample/)]);
});
