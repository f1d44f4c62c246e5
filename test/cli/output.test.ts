import { expect, test } from 'vitest';
import { table } from '../../lib/cli/output.ts';

test('a table aligns wide characters, combining marks and colours by the columns that they take', () => {
  const rows = ['東京', 'e\u0301', '\x1b[31mred\x1b[39m'].map((name) => [name, '|']);
  expect(table([], rows).split('\n')).toEqual(['東京  |', 'e\u0301     |', '\x1b[31mred\x1b[39m   |']);
});
