import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

/** A folder of `lib` may import only from those before it, types included. `routes` is that folder of any feature. */
const LAYERS = [
  ...['contract', 'workflow', 'blocks', 'input', 'platform', 'destinations', 'config', 'runs', 'tenants', 'media'],
  ...['events', 'delivery', 'engine', 'api', 'routes', 'functions', 'operator', 'schemas', 'sdk', 'console', 'cdk'],
  ...['local', 'cli'],
];
const PURE = ['contract', 'workflow', 'blocks'];

function layerOf(file) {
  const [, layer, folder] = dirname(file).split('/');
  return folder === 'routes' ? folder : layer;
}

const providerOf = (file) => /^lib\/destinations\/providers\/(\w+)\//.exec(file)?.[1];

function brokenRule(file, specifier) {
  const layer = layerOf(file);
  if (!specifier.startsWith('.')) {
    return PURE.includes(layer) && /^(@aws-sdk|node:(fs|net|https?)$)/.test(specifier) && `${layer} is pure`;
  }
  const target = join(dirname(file), specifier);
  const toLayer = layerOf(target);
  if (toLayer === undefined) return false;
  if (!LAYERS.includes(layer) || !LAYERS.includes(toLayer)) return 'every folder has its place among the layers';
  if (LAYERS.indexOf(toLayer) > LAYERS.indexOf(layer)) return `${toLayer} is above ${layer}`;
  if (toLayer !== 'destinations' || /^lib\/destinations\/(core|net)\//.test(target)) return false;
  if (providerOf(file)) return providerOf(target) !== providerOf(file) && 'a provider stands on core and net alone';
  if (/^lib\/destinations\/(core|net)\//.test(file)) return 'core and net stand on nothing else of their feature';
  return (
    providerOf(target) && dirname(file) !== 'lib/destinations/providers' && 'a provider is asked through its table'
  );
}

/** The first circle of imports, as the files along it. */
function circleIn(imports) {
  const edges = Map.groupBy(imports, ([file]) => file);
  const cleared = new Set();
  function walk(file, path) {
    if (path.includes(file)) return [...path.slice(path.indexOf(file)), file];
    if (cleared.has(file)) return undefined;
    for (const [, specifier] of edges.get(file) ?? []) {
      const circle = specifier.startsWith('.') && walk(join(dirname(file), specifier), [...path, file]);
      if (circle) return circle;
    }
    cleared.add(file);
    return undefined;
  }
  return edges
    .keys()
    .map((file) => walk(file, []))
    .find(Boolean);
}

const IMPORTS = globSync('lib/*/**/*.{ts,tsx}').flatMap((file) =>
  [...readFileSync(file, 'utf8').matchAll(/(?:from |import[ (])'([^']+)'/g)].map(([, specifier]) => [file, specifier]),
);

test('every import follows the rules', () => {
  expect(IMPORTS.length).toBeGreaterThan(500);
  expect(
    IMPORTS.flatMap(([file, to]) => (brokenRule(file, to) ? `${file} → ${to}: ${brokenRule(file, to)}` : [])),
  ).toEqual([]);
});

test('no files import each other in a circle', () => {
  expect(
    circleIn([
      ['a.ts', './b.ts'],
      ['b.ts', './a.ts'],
    ]),
  ).toEqual(['a.ts', 'b.ts', 'a.ts']);
  expect(circleIn(IMPORTS)).toBeUndefined();
});

test.each([
  ['lib/platform/table.ts', '../runs/update.ts', 'runs is above platform'],
  ['lib/runs/update.ts', './routes/start-runs.ts', 'routes is above runs'],
  ['lib/destinations/providers/webhook/schema.ts', '../../directory.ts', 'a provider stands on core and net alone'],
  ['lib/delivery/direct.ts', '../destinations/providers/pull/provider.ts', 'a provider is asked through its table'],
  ['lib/workflow/run.ts', 'node:fs', 'workflow is pure'],
  ['lib/engine/open.ts', '../misc/helpers.ts', 'every folder has its place among the layers'],
])('%s may not import %s', (file, specifier, rule) => expect(brokenRule(file, specifier)).toBe(rule));
