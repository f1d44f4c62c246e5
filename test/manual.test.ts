import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { manualPages } from '../scripts/manual-tables.ts';
import { ROOT } from './support/files.ts';

const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const find = (...patterns) => globSync(patterns, { cwd: ROOT });
const proseOf = (page) => read(page).replace(/^ *```.*?^ *```/gms, '');

/** The anchors that GitHub gives a page's headings. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function resolves(target) {
  const [file, anchor] = target.split('#');
  return existsSync(join(ROOT, file)) && (!anchor || anchorsOf(file).includes(anchor));
}

/** A page's relative links, as paths from the root. */
const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) =>
    link.startsWith('#') ? page + link : join(dirname(page), link),
  );

test.each(find('*.md', 'docs/**/*.md', 'python/README.md'))('the links of %s resolve', (page) => {
  expect(linksOf(page).filter((link) => !resolves(link))).toEqual([]);
});

test('every page that the source names exists', () => {
  const files = find('{lib,lambdas,scripts,examples}/**/*.{ts,py,yaml}', 'python/{README.md,src/**/*.py}', '*.yaml');
  const named = files.flatMap((file) => read(file).match(/\bdocs\/[\w/-]+\.md(#[\w-]+)?/g) ?? []);
  expect(named).toContain('docs/reference/runbook.md');
  expect(named.filter((page) => !resolves(page))).toEqual([]);
});

test('the README leads to every page', () => {
  expect(linksOf('README.md')).toEqual(expect.arrayContaining(find('docs/**/*.md')));
});

test.each(Object.entries(manualPages()))(
  'the tables of %s are up to date; `npm run schemas` writes them',
  (page, text) => {
    expect(read(page)).toBe(text);
  },
);

test('the reference names every key of the configuration', () => {
  const keys = new Set<string>();
  JSON.parse(read('schemas/configuration.json'), (name, value) => {
    if (name === 'properties') for (const key of Object.keys(value)) keys.add(key);
    return value;
  });
  const reference = find('docs/reference/*.md').map(read).join('\n');
  const words = new Set(reference.match(/```.*?```|`[^`]+`/gs).flatMap((code) => code.split(/\W+/)));
  expect([...keys].filter((key) => !words.has(key))).toEqual([]);
});
