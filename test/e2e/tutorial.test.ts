import { expect, test } from 'vitest';
import { cli, startNode } from '../support/cli.ts';
import { load } from '../support/config.ts';
import { folderWith } from '../support/files.ts';
import { STAGE_PACKAGE } from '../support/guide.ts';
import { filesIn, followTutorial, read, TUTORIAL } from '../support/tutorial.ts';

test("the tutorial's code is the example's", () => {
  const files = filesIn(TUTORIAL);
  for (const name of ['loitering.ts', 'alert.ts', 'thumbnail.ts', 'stagewire.yaml']) {
    expect(files[name]).toBe(read(`examples/loitering/${name}`));
  }
});

test(
  "until it needs ffmpeg, the tutorial's own files and commands lead from an empty folder to one marker",
  () =>
    followTutorial(TUTORIAL.slice(0, TUTORIAL.indexOf('## 7.')), async (folder) => {
      const options = { cwd: folder.path };
      const { stdout } = await cli(['markers', 'list', '--organisation', 'acme', '--json'], options);
      expect(JSON.parse(stdout).markers).toMatchObject([{ duration: 166, mediaKeys: { length: 3 } }]);
      folder.write('hand-off.json', filesIn(TUTORIAL)['hand-off.json'].replace('["person"]', '["car"]'));
      expect((await cli(['explain', 'hand-off.json'], options)).stdout).toMatch(/loitering never fires.*found "car"/s);
    }),
  240_000,
);

test("the tutorial's own test passes", async () => {
  using folder = folderWith({ ...filesIn(TUTORIAL), ...STAGE_PACKAGE });
  const { code, stdout } = await startNode(['--test'], { cwd: folder.path }).finished;
  expect(stdout).toContain('pass 1');
  expect(code).toBe(0);
});

test("the reference's configuration is valid", () => {
  const [, yaml] = /```yaml\n(.*?)```/s.exec(read('docs/reference/configuration.md'));
  expect(load({ 'stagewire.yaml': yaml, 'escalate.ts': '' }).warnings).toEqual([]);
});
