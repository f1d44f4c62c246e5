import { expect, test } from 'vitest';
import { keyFor, withOperation } from '../../lib/console/browser/workflows/draft.ts';
import { readOperand, showOperand } from '../../lib/console/browser/workflows/operands.ts';

test('what waits for a renamed step, or reads its answer, follows it', () => {
  const draft = (name) => ({
    stages: [
      { operation: name },
      {
        operation: 'x-ab',
        needs: [
          { operation: name, conditions: [{ path: `results.${name}.ok`, op: 'eq', value: { operation: 'x-a' } }] },
        ],
        fields: { one: { path: `results.${name}` }, other: { path: 'results.x-ab' } },
      },
    ],
  });
  expect(withOperation(draft('x-a'), 0, 'x-plate')).toEqual(draft('x-plate'));
});

test.each([
  ['eq', 'car', 'car'],
  ['eq', 'true', true],
  ['eq', '"3"', '3'],
  ['eq', '007', '007'],
  ['eq', '9007199254740993', 9007199254740993n],
  ['gt', '0,9', 0.9],
  ['gt', '1,000', '1,000'],
  ['in', 'car, bus,', ['car', 'bus']],
  ['in', '["a,b"]', ['a,b']],
  ['matches', '1', '1'],
])('%s %s is read, and shown so that it reads the same again', (op, typed, value) => {
  expect([readOperand(op, typed), readOperand(op, showOperand(op, value))]).toEqual([value, value]);
});

test("a new workflow's key comes from its name, and is free", () => {
  expect([keyFor(' Entrée, à 22h! ', []), keyFor('夜間', ['workflow'])]).toEqual(['entree-a-22h', 'workflow-2']);
});
