import { existsSync, globSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { InputError } from '../contract/errors.ts';
import { isObject, type JsonObject, parseJson } from '../contract/json.ts';
import { decodeText } from '../contract/text.ts';

export interface Manifest {
  readonly file: string;
  readonly change: 'written' | 'updated' | 'kept';
  /** False when the project has CommonJS files of its own, which `"type": "module"` would break. */
  readonly isModule: boolean;
}

const NOT_THE_PROJECT = ['node_modules', 'cdk.out'];

/** Gives a project's package.json what the starter needs: `"type": "module"`, and a test script if it has none. */
export function prepareManifest(folder: string): Manifest {
  const file = join(folder, 'package.json');
  const existed = existsSync(file);
  const text = existed ? decodeText(readFileSync(file), file) : '{\n  "private": true\n}\n';
  const before = parseJson(text, file);
  if (!isObject(before)) throw new InputError('invalid_json', `${file} must hold a JSON object`);

  const ownScripts = (): string[] =>
    globSync('**/*.js', { cwd: folder, exclude: (path) => NOT_THE_PROJECT.includes(basename(path)) });
  const isModule = before.type === 'module' || ownScripts().length === 0;
  const scripts = isObject(before.scripts) ? before.scripts : {};
  // `npm init` writes a test script that only fails.
  const hasTests = typeof scripts.test === 'string' && !scripts.test.includes('no test specified');
  const after: JsonObject = {
    ...before,
    ...(isModule && { type: 'module' }),
    scripts: hasTests ? scripts : { ...scripts, test: 'node --test' },
  };
  if (JSON.stringify(after) === JSON.stringify(before)) return { file, change: 'kept', isModule };

  const indent = /^[ \t]+/m.exec(text)?.[0] ?? 2;
  writeFileSync(
    file,
    `${JSON.stringify(after, null, indent)}\n`.replaceAll('\n', text.includes('\r\n') ? '\r\n' : '\n'),
  );
  return { file, change: existed ? 'updated' : 'written', isModule };
}
