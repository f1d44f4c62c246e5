import { globSync } from 'node:fs';
import { expect, test } from 'vitest';
import { cli } from '../support/cli.ts';
import { ROOT } from '../support/files.ts';
import { followGuides } from '../support/guide.ts';
import { followTutorial, read } from '../support/tutorial.ts';

test("one project goes through the guides' commands, on one stack", { timeout: 600_000 }, () =>
  followGuides(['start', 'deploy', 'operate', 'customers', 'workers'].map((name) => read(`docs/${name}.md`))),
);

test("the settings that the customers' guide shows are the starter's", () => {
  const starter = read('lib/cli/starter/stagewire.yaml') + read('lib/cli/starter/night-gate.yaml');
  const blocks = [...read('docs/customers.md').matchAll(/```yaml\n(.*?)```/gs)];
  expect(blocks).not.toHaveLength(0);
  for (const [, block] of blocks) expect(starter).toContain(block);
});

test("the concepts' workflow does what they say", () => followTutorial(read('docs/concepts.md')));

test('every command in the manual exists, with each of its options', async () => {
  const manual = globSync('docs/**/*.md', { cwd: ROOT }).map(read).join('\n');
  const commands = [...manual.matchAll(/npx stagewire ([a-z]+)( [a-z][a-z-]*(?![^\s`]))?([^\n`|#]*)/g)];
  expect(commands.length).toBeGreaterThan(50);
  for (const [line, name, word = '', rest] of commands) {
    const { stdout } = await cli(name === 'deliveries' ? [name, 'list', '-h'] : [name, word.trim() || '-h', '-h']);
    expect(stdout, line).toContain(`Usage: stagewire ${name}`);
    if (stdout.includes('\nCommands:')) expect(word, line).toBe('');
    for (const option of rest.match(/--[a-z-]+/g) ?? []) expect(stdout, line).toContain(`${option} `);
  }
});
