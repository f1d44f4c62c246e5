import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { type BuildFailure, type BuildOptions, buildSync } from 'esbuild';
import { ConfigError } from '../input/findings.ts';
import type { Build } from './bundle-cache.ts';

export interface Compiled extends Build {
  readonly exports: readonly string[];
}

/** CommonJS dependencies expect a `require`, which an ES module does not have. */
const BANNER =
  "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);";

/** Has esbuild turn `entry` into the file `output`, and whatever chunks that needs. */
export function compile(entry: string, output: string, options: BuildOptions): Compiled {
  try {
    const { metafile, outputFiles } = buildSync({
      entryPoints: { [basename(output, '.mjs')]: entry },
      absWorkingDir: process.cwd(),
      outdir: 'bundle',
      outExtension: { '.js': '.mjs' },
      bundle: true,
      format: 'esm',
      platform: 'node',
      target: 'node24',
      minifyWhitespace: true,
      minifySyntax: true,
      minifyIdentifiers: true,
      // The SDK's ES modules shake down by about 200 KB.
      mainFields: ['module', 'main'],
      banner: { js: BANNER },
      // No comment points to the maps, so Node never loads them. `stackOf` does, once there is an error to log.
      sourcemap: 'external',
      sourcesContent: false,
      logLevel: 'silent',
      ...options,
      write: false,
      metafile: true,
    });
    return {
      exports: metafile.outputs[`bundle/${output}`]?.exports ?? [],
      inputs: [import.meta.filename, ...Object.keys(metafile.inputs).map((input) => resolve(input))],
      files: Object.fromEntries(
        outputFiles.map(({ path, text }) => [basename(path), path.endsWith('.map') ? withoutNames(text) : text]),
      ),
    };
  } catch (error) {
    const { errors } = error as Partial<BuildFailure>;
    if (!errors) throw error;
    throw new ConfigError(
      errors.map(({ location, text }) => ({
        file: location?.file ?? entry,
        line: location?.line,
        severity: 'error',
        message: text,
      })),
    );
  }
}

/**
 * esbuild makes a chunk for each set of dynamic imports that share a module, and a function would start by loading
 * twenty files. Compiled again with every dynamic import depending on the entry, all that the entry loads is one chunk.
 */
export function compileForColdStart(entry: string, output: string, options: BuildOptions): Compiled {
  const first = compile(entry, output, { ...options, banner: {}, sourcemap: 'inline' });
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'stagewire-chunks-')));
  try {
    // As deep as the output, so that the maps' relative paths stay what they are.
    mkdirSync(join(folder, 'first'));
    for (const [name, text] of Object.entries(first.files)) {
      const isDynamic = name !== output && !name.startsWith('chunk-');
      writeFileSync(join(folder, 'first', name), isDynamic ? `${text}import"./${output}";` : text);
    }
    const { files } = compile(`first/${output}`, output, { ...options, alias: {}, absWorkingDir: folder });
    return { ...first, files };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A stack needs only positions. */
function withoutNames(sourceMap: string): string {
  return JSON.stringify({ ...JSON.parse(sourceMap), names: [] });
}
