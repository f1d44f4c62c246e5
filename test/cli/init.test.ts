import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { cli, startNode } from '../support/cli.ts';
import { folderWith, ROOT } from '../support/files.ts';

const read = (folder, name) => readFileSync(folder.file(name), 'utf8');

test('the test that init writes passes, and fails on an invalid marker', async () => {
  using folder = folderWith();
  await cli(['init'], { cwd: folder.path });
  expect(JSON.parse(read(folder, 'package.json'))).toMatchObject({ type: 'module', scripts: { test: 'node --test' } });
  mkdirSync(folder.file('node_modules'));
  symlinkSync(ROOT, folder.file('node_modules/stagewire'));
  const runTests = () => startNode(['--conditions=stagewire-source', '--test'], { cwd: folder.path }).finished;
  expect(await runTests()).toMatchObject({ code: 0, stdout: expect.stringContaining('pass 1') });
  folder.write('stages/mark.ts', read(folder, 'stages/mark.ts').replace("name: 'person'", "name: ''"));
  expect(await runTests()).toMatchObject({ code: 1, stdout: expect.stringContaining('data.name must not be empty') });
});

test("init completes npm's own package.json, and keeps how it was saved", async () => {
  const saved = (manifest) => `${JSON.stringify(manifest, null, '\t')}\n`.replaceAll('\n', '\r\n');
  const manifest = { name: 'a', scripts: { test: 'echo "Error: no test specified" && exit 1' }, type: 'commonjs' };
  using folder = folderWith({ 'package.json': `\ufeff${saved(manifest)}`, 'node_modules/a/index.js': '' });
  await cli(['init'], { cwd: folder.path });
  expect(read(folder, 'package.json')).toBe(saved({ name: 'a', scripts: { test: 'node --test' }, type: 'module' }));
});

test('init leaves a CommonJS project with its own tests as it is, and says so', async () => {
  const manifest = '{"scripts":{"test":"jest"}}';
  using folder = folderWith({ 'package.json': manifest, 'src/index.js': 'module.exports = 1;' });
  const { stderr } = await cli(['init'], { cwd: folder.path });
  expect([read(folder, 'package.json'), stderr]).toEqual([manifest, expect.stringContaining('"type": "module"')]);
});
