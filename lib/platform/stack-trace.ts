import { readFileSync } from 'node:fs';
import { SourceMap, type SourceOrigin } from 'node:module';

/** In a function, the folder of its bundle. */
const FOLDER = new URL('.', import.meta.url).href;
const BUNDLE_POSITION = /(file:\/\/\S*\/)([\w.-]+\.mjs):(\d+):(\d+)/g;

const maps = new Map<string, SourceMap>();

function mapOf(file: string): SourceMap | undefined {
  try {
    const map = maps.get(file) ?? new SourceMap(JSON.parse(readFileSync(new URL(`${file}.map`, FOLDER), 'utf8')));
    maps.set(file, map);
    return map;
  } catch {
    // Someone else's bundler may have left no map.
    return undefined;
  }
}

/** An error's stack with positions in the source. `--enable-source-maps` would read the maps on every cold start. */
export function stackOf(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  return error.stack?.replace(
    BUNDLE_POSITION,
    (position, folder: string, file: string, line: string, column: string) => {
      const origin: Partial<SourceOrigin> | undefined =
        folder === FOLDER ? mapOf(file)?.findOrigin(Number(line), Number(column)) : undefined;
      if (!origin?.fileName) return position;
      return `${origin.fileName.replace(/^(\.\.\/)+/, '')}:${origin.lineNumber}:${origin.columnNumber}`;
    },
  );
}
