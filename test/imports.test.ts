import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

/** A folder of `lib` may import only from those before it, types included, so there is no circle. */
const LAYERS = [
  ...['contract', 'workflow', 'blocks', 'input', 'store', 'tokens', 'destinations', 'config', 'runtime', 'runs'],
  ...['functions', 'operator', 'schemas', 'sdk', 'console', 'cdk', 'local', 'cli'],
];
const PURE = ['contract', 'workflow', 'blocks'];

function brokenRule(file, specifier) {
  const [, layer, folder] = dirname(file).split('/');
  if (!specifier.startsWith('.')) {
    return PURE.includes(layer) && /^(@aws-sdk|node:(fs|net|https?)$)/.test(specifier) && `${layer} is pure`;
  }
  const [, toLayer, toFolder] = dirname(join(dirname(file), specifier)).split('/');
  if (toLayer === undefined) return false;
  if (!LAYERS.includes(layer) || !LAYERS.includes(toLayer)) return 'every folder has its place among the layers';
  if (LAYERS.indexOf(toLayer) > LAYERS.indexOf(layer)) return `${toLayer} is above ${layer}`;
  if (toLayer !== layer || folder === undefined || toFolder === folder) return false;
  if (layer === 'functions') return 'no function imports a sibling';
  const shared = folder === 'net' ? [] : ['core', 'net'];
  return layer === 'destinations' && !shared.includes(toFolder) && 'a provider stands on core and net alone';
}

test('every import follows the rules', () => {
  const imports = globSync('lib/*/**/*.{ts,tsx}').flatMap((file) =>
    [...readFileSync(file, 'utf8').matchAll(/(?:from |import[ (])'([^']+)'/g)].map(([, specifier]) => [
      file,
      specifier,
    ]),
  );
  expect(imports.length).toBeGreaterThan(500);
  expect(
    imports.flatMap(([file, to]) => (brokenRule(file, to) ? `${file} → ${to}: ${brokenRule(file, to)}` : [])),
  ).toEqual([]);
});

test.each([
  ['lib/store/runs.ts', '../runs/update.ts', 'runs is above store'],
  ['lib/functions/api/api.ts', '../engine/engine.ts', 'no function imports a sibling'],
  ['lib/destinations/webhook/schema.ts', '../directory.ts', 'a provider stands on core and net alone'],
  ['lib/workflow/run.ts', 'node:fs', 'workflow is pure'],
  ['lib/runs/open.ts', '../misc/helpers.ts', 'every folder has its place among the layers'],
])('%s may not import %s', (file, specifier, rule) => expect(brokenRule(file, specifier)).toBe(rule));
