import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { cli, startCli } from './cli.ts';
import { folderWith, ROOT } from './files.ts';
import { until } from './until.ts';

export const read = (path) => readFileSync(join(ROOT, path), 'utf8');
export const TUTORIAL = read('docs/stages.md');

const BLOCK = /^```(?:\w+ file=(\S+)\n|console\n\$ npx stagewire (.*?)\n)(.*?)^```/gms;

/** Each file as the text last shows it. */
export const filesIn = (text) =>
  Object.fromEntries([...text.matchAll(BLOCK)].flatMap(([, name, , content]) => (name ? [[name, content]] : [])));

/** Writes each file and runs each command of `text`, which must print what is shown. `then` finds the stack running. */
export async function followTutorial(text, then?) {
  using folder = folderWith();
  const options = { cwd: folder.path };
  let dev;
  try {
    for (const [, name, command, content] of text.matchAll(BLOCK)) {
      const args = command?.replace('node_modules/stagewire', ROOT).split(' ');
      if (name) {
        folder.write(name, content);
        if (dev && name === 'stagewire.yaml') await until(() => dev.seen.stderr.includes('Reloaded.'));
      } else if (args[0] === 'dev') {
        dev = startCli([...args, '--port', '0'], options);
        await until(() => dev.seen.stdout.includes(content.trim()));
      } else {
        const { stdout, stderr } = await cli(args, options);
        for (const line of content.trim().split('\n')) expect(stdout, stderr).toContain(line);
      }
    }
    await then?.(folder, dev);
  } finally {
    await dev?.stop();
  }
}
