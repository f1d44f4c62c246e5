import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import type { Command } from 'commander';
import { UsageError } from '../../contract/errors.ts';
import { printable } from '../../contract/text.ts';
import { packageAsset } from '../../package-files.ts';
import { prepareManifest } from '../manifest.ts';
import { type JsonOption, withExamples, withJson } from '../options.ts';
import { note, paint, present, table } from '../output.ts';

const NEXT_STEPS = [
  ['npm test', 'test the stage, with no stack'],
  ['npx stagewire dev', 'run the stack on this machine, and then in another terminal:'],
  ['npx stagewire runs start hand-off.json --wait', 'hand off a recording, and see its run'],
  ['npx cdk synth', 'build the templates for AWS'],
] as const;

export function addInit(program: Command): void {
  const command = program
    .command('init')
    .description('write a starter project; files that exist are kept')
    .argument('[folder]', 'where to write it', '.')
    .action(init);
  withExamples(withJson(command), 'stagewire init', 'stagewire init my-workflows');
}

function init(folder: string, options: JsonOption): void {
  if (statSync(folder, { throwIfNoEntry: false })?.isFile()) {
    throw new UsageError('usage', `${folder} is a file; name a folder`);
  }
  const starter = packageAsset('lib/cli/starter');
  const files = readdirSync(starter, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => relative(starter, join(parentPath, name)))
    .sort();
  mkdirSync(folder, { recursive: true });
  const manifest = prepareManifest(folder);
  const written = manifest.change === 'written' ? [manifest.file] : [];
  const updated = manifest.change === 'updated' ? [manifest.file] : [];
  const kept: string[] = [];
  for (const file of files) {
    // npm leaves a .gitignore out of a package.
    const target = join(folder, file === 'gitignore' ? '.gitignore' : file);
    if (existsSync(target)) {
      kept.push(target);
      continue;
    }
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, readFileSync(join(starter, file)), { flag: 'wx' });
    written.push(target);
  }
  present(options, { written, updated, kept }, () =>
    [
      ...written.map((file) => `${paint('green', 'wrote')} ${printable(file)}`),
      ...updated.map((file) => `${paint('green', 'set  ')} what the starter needs in ${printable(file)}`),
      ...kept.map((file) => `${paint('yellow', 'kept ')} ${printable(file)}, which exists`),
      `\nNext${folder === '.' ? '' : `, in ${printable(folder)}`}:`,
      table(
        [],
        NEXT_STEPS.map(([step, effect]) => [`  ${step}`, paint('dim', effect)]),
      ),
    ].join('\n'),
  );
  if (!manifest.isModule)
    note('\nThe project has .js files, so its "type" is left alone. `npm test` needs "type": "module".');
  if (!hasPackage(folder))
    note('\nThe project imports stagewire, which is not installed there yet; `npm install` it first.');
}

function hasPackage(folder: string): boolean {
  try {
    return Boolean(createRequire(resolve(folder, 'app.mjs')).resolve('stagewire/package.json'));
  } catch {
    return false;
  }
}
