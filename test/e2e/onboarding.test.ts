import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startNode } from '../support/cli.ts';
import { folderWith, ROOT } from '../support/files.ts';
import { freePorts } from '../support/programs.ts';

const guide = readFileSync(join(ROOT, 'docs/onboarding.md'), 'utf8');

test("the guide's binding is the starter's", () => {
  const [, binding] = /```yaml\n.*?bindings:\n(.*?)```/s.exec(guide);
  expect(readFileSync(join(ROOT, 'lib/cli/starter/stagewire.yaml'), 'utf8')).toContain(binding);
});

test("the guide's commands take a customer from its first token to its purge", { timeout: 240_000 }, async () => {
  using folder = folderWith({});
  const [apiPort, hookPort] = await freePorts(2);
  const commands = [...guide.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join('');
  const shown = [...commands.matchAll(/^# (.*)/gm)].map(([, line]) => line);
  // What a reader leaves running goes to the background, and the script waits until it answers.
  const ready = (port) => `until curl -s -o /dev/null http://127.0.0.1:${port}/; do sleep 0.2; done`;
  const script = commands
    .replace(/^npx stagewire dev$/m, `$& --port 4780 &\n${ready(4780)}`)
    .replace(/^(npx stagewire listen .*) &$/m, `$1 --port 4781 &\n${ready(4781)}`)
    .replaceAll('npx stagewire', 'node "$STAGEWIRE"')
    .replace(/\b478([01])\b/g, (_, last) => String([apiPort, hookPort][last]));
  const env = { STAGEWIRE: join(ROOT, 'bin/stagewire.js'), PATH: `${dirname(process.execPath)}:${process.env.PATH}` };
  const prelude = `set -eo pipefail; trap 'kill $(jobs -p); wait' EXIT`;
  const shell = startNode(['-c', `${prelude}\n${script}`], { program: 'bash', cwd: folder.path, env });
  onTestFinished(() => void shell.child.kill());

  const { code, stdout, stderr } = await shell.finished;
  expect(code, stderr).toBe(0);
  expect(shown.length).toBeGreaterThan(4);
  for (const line of shown) expect(stdout, stderr).toContain(line);
});
