import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/files.ts';
import { runTool } from './tools.ts';

const cwd = join(ROOT, 'python');

test('ruff passes all Python', async () => {
  expect(await runTool('ruff', ['check', '.'])).toContain('All checks passed');
  expect(await runTool('ruff', ['format', '--check', '--exclude', '*.md', '.'])).toContain('already formatted');
});

test("mypy passes the SDK's source", async () => {
  expect(await runTool('mypy', [], { cwd })).toContain('no issues found');
});

test("pytest passes the SDK's tests", async () => {
  expect(await runTool('pytest', ['-q'], { cwd })).toMatch(/\d+ passed/);
});
