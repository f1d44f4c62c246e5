import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { handler } from '../../examples/loitering/thumbnail.ts';
import { testStage } from '../../lib/sdk/testing.ts';
import { cli } from '../support/cli.ts';
import { ROOT } from '../support/files.ts';
import { followTutorial, TUTORIAL } from '../support/tutorial.ts';

const describePicture = (input) =>
  String(
    execFileSync('ffprobe', '-v error -show_entries stream=codec_name,width,height -of csv=p=0 -'.split(' '), {
      input,
    }),
  ).trim();

test(
  'the whole tutorial ends with one alert, and a thumbnail that the API serves',
  () =>
    followTutorial(TUTORIAL, async (folder, dev) => {
      expect(dev.seen.stderr.match(/Someone lingers at gate/g)).toHaveLength(1);
      expect(dev.seen.stderr).toContain('ship them with files or layers');
      expect(dev.seen.stderr).not.toContain('AWS would refuse');
      const create = ['token', 'create', '--name', 'test', '--organisation', 'acme', '--scope', 'media.read', '--json'];
      const { token } = JSON.parse((await cli(create, { cwd: folder.path })).stdout);
      const [, api] = /API +(\S+)/.exec(dev.seen.stdout);
      const url = `${api}/media/url?key=yard/1790262000_gate.webm&artifact=thumbnail/frame.jpg`;
      const { signedUrl } = await (await fetch(url, { headers: { authorization: `Bearer ${token}` } })).json();
      expect(describePicture(await (await fetch(signedUrl)).bytes())).toBe('mjpeg,320,180');
    }),
  240_000,
);

test('the test kit runs the same handler with no stack', async () => {
  const { artifacts } = await testStage(handler, {}, { recording: join(ROOT, 'examples/demo/clip.webm') });
  expect(describePicture(artifacts['frame.jpg'])).toBe('mjpeg,320,180');
});
