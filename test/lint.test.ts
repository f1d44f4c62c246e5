import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith, ROOT } from './support/files.ts';

test('the linter refuses a property test that nobody awaits', () => {
  const { linter } = JSON.parse(readFileSync(join(ROOT, 'biome.json'), 'utf8'));
  const call = 'fc.assert(fc.property(fc.nat(), () => false));';
  using folder = folderWith({
    'biome.json': { linter },
    'package.json': { dependencies: { 'fast-check': '*' } },
    'a.test.ts': `import * as fc from 'fast-check';\nawait ${call}\n${call}\n`,
  });
  cpSync(join(ROOT, 'node_modules/fast-check'), folder.file('node_modules/fast-check'), { recursive: true });
  const biome = [join(ROOT, 'node_modules/@biomejs/biome/bin/biome'), 'lint', '--colors=off', 'a.test.ts'];
  const { stderr } = spawnSync(process.execPath, biome, { cwd: folder.path, encoding: 'utf8' });
  expect(stderr.match(/^a.test.ts:\S+ \S+/gm)).toEqual(['a.test.ts:3:1 lint/nursery/noFloatingPromises']);
});
