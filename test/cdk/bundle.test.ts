import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compileForColdStart } from '../../lib/cdk/compile.ts';
import { startNode } from '../support/cli.ts';
import { folderWith, ROOT } from '../support/files.ts';

const SOURCES = {
  'one.ts': 'export const one: number[] = [];',
  'two.ts': 'export const two: number[] = [];',
  'left.ts': "import { one } from './one.ts';\none.push(1);",
  'right.ts': "import { two } from './two.ts';\n\nthrow new Error(String(two));",
  'main.ts': `
    import { stackOf } from ${JSON.stringify(join(ROOT, 'lib/platform/stack-trace.ts'))};
    import { one } from './one.ts';
    import { two } from './two.ts';
    export const handler = async () => ({
      before: [...one, ...two],
      after: await import('./left.ts').then(() => one),
      stack: await import('./right.ts').catch(stackOf),
    });`,
};

test('a function starts from one chunk, loads the rest on demand, and still knows its source', async () => {
  using folder = folderWith(SOURCES);
  const build = () => compileForColdStart(folder.file('main.ts'), 'index.mjs', { splitting: true }).files;
  const files = build();
  expect(build()).toEqual(files);
  expect(Object.keys(files).filter((name) => /^chunk-.*\.mjs$/.test(name))).toHaveLength(1);

  for (const [name, text] of Object.entries(files)) folder.write(`out/${name}`, text);
  const program = "import('./out/index.mjs').then(async ({ handler }) => console.log(JSON.stringify(await handler())))";
  const { stdout } = await startNode(['-e', program], { cwd: folder.path }).finished;
  expect(JSON.parse(stdout)).toEqual({ before: [], after: [1], stack: expect.stringMatching(/right\.ts:3:/) });
});
