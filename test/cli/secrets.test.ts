import { afterAll, beforeAll, expect, test } from 'vitest';
import { cli } from '../support/cli.ts';
import { manual, startStack } from '../support/stack.ts';

let stack;
beforeAll(async () => {
  stack = await startStack({ workflows: { definitions: { a: manual({ operation: 'a' }) } } });
});
afterAll(() => stack?.stop());

const set = (args, input) => cli(['secrets', 'set', ...args, '--data-dir', stack.folder.file('data')], { input });
const stored = async () => Object.fromEntries(await stack.stores.secrets.read());

test.each([
  ['NAME=value lines, as Windows saves them', '\ufeff# keys\r\nONE=a=b\r\nexport TWO="line 1\r\nline 2"\r\n', 'a=b'],
  ['a JSON object', '{"ONE": "c#d", "TWO": "line 1\\nline 2"}', 'c#d'],
])('one call sets many secrets from %s', async (_, input, ONE) => {
  expect((await set(['--from', '-'], input)).stdout).toContain('ONE, TWO are set');
  expect(await stored()).toMatchObject({ ONE, TWO: 'line 1\nline 2' });
});

test.each([
  [['--from', '-'], '{"FINE": "x", "hunter2 !": "y"}', /has a key that is no name/],
  [['--from', '-'], 'FINE=x\nBLANK=', /BLANK in standard input must be text, and not empty/],
  [['--from', '-'], 'hunter2', /holds no secret/],
  [['--from', '-'], '\nFINE=x\nKEY=a#hunter2', /line 3 of standard input is not NAME=value/],
  [['FINE', '--from', '-'], 'A=b', /not both/],
  [[], 'hunter2', /must be a name/],
])('set %j with %j stores nothing', async (args, input, message) => {
  const { code, stderr } = await set(args, input);
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  expect(stderr).not.toContain('hunter2');
  expect(await stored()).not.toHaveProperty('FINE');
});
