import { expect, test } from 'vitest';
import { parseEnvFile } from '../../lib/cli/env-file.ts';

test.each(['\n', '\r\n', '\r'])('entries, comments and empty lines are read, when lines end in %j', (end) => {
  const lines = ['# keys', 'A = a=b # why', '', '  export B="x#y', 'z" # two lines', `C='say "hi"'`, "D=it's", ''];
  expect(parseEnvFile(lines.join(end), 'x.env')).toEqual({ A: 'a=b', B: 'x#y\nz', C: 'say "hi"', D: "it's" });
});

test.each([
  ['a # in a bare value', 'A=1\nB=abc#def', 2],
  ['a colon for the equals sign', 'A=1\nB: 2\nC=3', 2],
  ['a bare PEM', 'A=-----BEGIN X-----\nMIIabc\nMIIdef==\n-----END X-----', 2],
  ['a quote within quotes', 'A="abc"def"', 1],
  ['a quote that is never closed', 'A=1\n\nB="abc\nC=1', 3],
])('%s would lose a part of a secret, and is refused', (_, text, line) => {
  expect(() => parseEnvFile(text, 'x.env')).toThrow(`line ${line} of x.env is not NAME=value`);
});
