import { chmodSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Service, ShippedFile } from '../config/config.ts';
import { filesAt, oversize, platformOf, wrongPlatform } from '../config/shipping.ts';
import { quote } from '../contract/text.ts';
import { refuse } from '../input/findings.ts';
import { packageFile } from '../package-files.ts';
import { compile } from './compile.ts';
import { PLACE_MARKERS, resolvePlaces } from './own-folders.ts';

export type StageBundle = Pick<Service, 'files' | 'architecture'> & { readonly handler: string };

/** Bundles a user's handler, with its files. Its code keeps its names, for its stack traces. */
export function writeStageBundle(folder: string, { handler, files, architecture }: StageBundle): void {
  const at = { file: handler };
  const built = compile(handler, 'handler.mjs', {
    entryPoints: { index: packageFile('lib/sdk/stage-entry'), handler },
    splitting: true,
    minifyIdentifiers: false,
    alias: { 'stagewire/stage': packageFile('lib/sdk/stage') },
    define: PLACE_MARKERS,
  });
  if (!built.exports.includes('handler')) {
    refuse(at, 'the file does not export a handler; add `export const handler = defineStage(…)`');
  }
  const { files: code, packages } = resolvePlaces(built.files);

  const shipped = [...files];
  for (const [place, source] of packages) {
    const own = filesAt(source, place, 'node_modules');
    // A package may hold a build for every system.
    const programs = own.map(({ from }) => platformOf(from)).filter((platform) => platform && platform !== 'script');
    const fault = programs.includes(architecture) ? undefined : wrongPlatform(programs[0], architecture);
    if (fault) refuse(at, `the handler imports ${quote(place.replace('packages/', ''))}, whose program ${fault}`);
    shipped.push(...own);
  }
  const taken = files.find(({ to }) => Object.hasOwn(code, to));
  if (taken)
    refuse({ file: taken.from }, "the bundle's code has this name too; rename the file, or put it in a folder");
  const excess = oversize([
    ...shipped,
    ...Object.entries(code).map(([to, text]) => ({ to, bytes: Buffer.byteLength(text) })),
  ]);
  if (excess) refuse(at, `the handler's bundle ${excess}`);

  for (const [name, text] of Object.entries(code)) writeFileSync(join(folder, name), text);
  for (const file of shipped) copy(file, folder);
}

/** Lambda runs as another user, and a download or a checkout may have dropped a program's mode. */
function copy({ from, to }: ShippedFile, folder: string): void {
  const target = join(folder, to);
  mkdirSync(dirname(target), { recursive: true });
  copyFileSync(from, target);
  chmodSync(target, platformOf(from) ? 0o755 : 0o644);
}
