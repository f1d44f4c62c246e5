import { SourceMap } from 'node:module';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { packageAsset } from '../package-files.ts';

// A package that looks for files beside its code finds nothing there once it is bundled. So esbuild replaces each way
// of asking "where am I" with a marker, and the source map then tells which module asked. That module's package is
// shipped whole, and its markers become its place in the bundle.

const KINDS = {
  __dirname: 'D',
  __filename: 'F',
  'import.meta.dirname': 'D',
  'import.meta.filename': 'F',
  'import.meta.url': 'U',
};
const MARKER = /__stagewire_([DFU])_0000/g;

export const PLACE_MARKERS = Object.fromEntries(
  Object.entries(KINDS).map(([expression, kind]) => [expression, `__stagewire_${kind}_0000`]),
);

const IMPORTS = "import{fileURLToPath as __toPath}from'node:url';";

/** Resolves the markers of a build. `packages` has each folder to ship, by its place in the bundle. */
export function resolvePlaces(built: Readonly<Record<string, string>>): {
  files: Record<string, string>;
  packages: Map<string, string>;
} {
  const packages = new Map<string, string>();
  const own = packageAsset('');

  function placeOf(source: string): string | undefined {
    const [folder, name = ''] = /^.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(source.replaceAll(sep, '/')) ?? [];
    if (!folder || resolve(folder) === resolve(own) || /^@(aws-sdk|smithy)\//.test(name)) return undefined;
    // Two versions of a package each get a folder.
    let place = `packages/${name}`;
    while ((packages.get(place) ?? folder) !== folder) place += '_';
    packages.set(place, folder);
    return join(place, relative(folder, source));
  }

  function resolveIn(name: string, text: string): string {
    const { [`${name}.map`]: mapText } = built;
    if (!mapText || text.search(MARKER) < 0) return text;
    const map = new SourceMap(JSON.parse(mapText));
    const constants = new Map<string, string>();
    const lines = text.split('\n').map((line, row) =>
      line.replace(MARKER, (_marker, kind: string, column: number) => {
        const entry = map.findEntry(row, column);
        const place = 'originalSource' in entry ? placeOf(resolve('bundle', entry.originalSource)) : undefined;
        const value = expressionOf(kind, place ?? name);
        // As long as the marker, so that the map stays right.
        const constant = constants.get(value) ?? `__stagewire_${kind}_${String(constants.size).padStart(4, '0')}`;
        constants.set(value, constant);
        return constant;
      }),
    );
    const declarations = [...constants].map(([value, constant]) => `const ${constant}=${value};`);
    // The first line is the banner, which maps to no source.
    return IMPORTS + declarations.join('') + lines.join('\n');
  }

  const files = Object.entries(built).map(([name, text]) => [name, resolveIn(name, text)]);
  return { files: Object.fromEntries(files), packages };
}

function expressionOf(kind: string, file: string): string {
  const path = (kind === 'D' ? dirname(file) : file)
    .split(sep)
    .map(encodeURIComponent)
    .join('/')
    .replaceAll('%40', '@');
  const url = `new URL(${JSON.stringify(`./${path}`)},import.meta.url)`;
  return kind === 'U' ? `${url}.href` : `__toPath(${url}).replace(/[\\\\/]$/,"")`;
}
