// `npm run pack:worker -- --pack-destination DIR` writes the tarball of `stagewire-worker`: the source of
// `stagewire/worker` and `stagewire/testing`, bundled, so that it installs no dependency.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, globSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { buildSync } from 'esbuild';

const ROOT = join(import.meta.dirname, '..');
const ENTRIES = { '.': 'worker', './testing': 'testing' };
const PAGES = ['docs/workers.md', 'docs/reference/worker-sdk.md', 'docs/reference/contract.md'];

const { values } = parseArgs({ options: { 'pack-destination': { type: 'string', default: '.' } } });
const destination = resolve(process.env.INIT_CWD ?? '.', values['pack-destination']);
const scratch = mkdtempSync(join(tmpdir(), 'stagewire-worker-'));
const folder = join(scratch, 'package');

/** Returns the folders of the packages that went into the bundle. */
function bundle(): string[] {
  const { metafile } = buildSync({
    absWorkingDir: ROOT,
    entryPoints: Object.values(ENTRIES).map((name) => `lib/sdk/${name}.ts`),
    outdir: join(folder, 'dist'),
    ...({ bundle: true, splitting: true, format: 'esm', platform: 'node', target: 'node20' } as const),
    mainFields: ['module', 'main'],
    metafile: true,
  });
  const inputs = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
  return [...new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []))].sort();
}

/** Copies the declarations that the entry points reach. */
function declare(): void {
  const all = join(scratch, 'types');
  const tsc = [join(ROOT, 'node_modules/typescript/bin/tsc'), '-p', 'tsconfig.build.json', '--emitDeclarationOnly'];
  execFileSync(process.execPath, [...tsc, '--outDir', all], { cwd: ROOT, stdio: 'inherit' });
  const files = new Set(Object.values(ENTRIES).map((name) => `lib/sdk/${name}.d.ts`));
  for (const file of files) {
    cpSync(join(all, file), join(folder, 'types', file));
    for (const [, specifier = ''] of readFileSync(join(all, file), 'utf8').matchAll(
      /(?:from |import\()['"]([^'"]+)['"]/g,
    )) {
      if (specifier.startsWith('.')) files.add(join(dirname(file), specifier.replace(/\.[jt]s$/, '.d.ts')));
      else if (!specifier.startsWith('node:'))
        throw new Error(`${file} needs ${specifier}, which is not installed with it`);
    }
  }
}

function notices(packages: readonly string[]): string {
  const texts = packages.map((path) => {
    const { name, version, license } = JSON.parse(readFileSync(join(ROOT, path, 'package.json'), 'utf8'));
    const files = globSync('{LICEN[CS]E,licen[cs]e}*', { cwd: join(ROOT, path) });
    return [
      `${name} ${version} (${license})`,
      ...files.map((file) => readFileSync(join(ROOT, path, file), 'utf8')),
    ].join('\n\n');
  });
  return `The files in dist/ include these packages.\n\n${texts.join('\n\n')}`;
}

/** A link to a page that only operators get becomes its words. */
function withoutOperatorLinks(page: string): string {
  return readFileSync(join(ROOT, page), 'utf8').replace(/\[([^\]]+)\]\(([^):#]+)(?:#[^)]*)?\)/g, (link, words, path) =>
    existsSync(join(folder, dirname(page), path)) ? link : words,
  );
}

function manifest(): object {
  const { version, license } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const entries = Object.entries(ENTRIES).map(([path, name]) => [
    path,
    { types: `./types/lib/sdk/${name}.d.ts`, default: `./dist/${name}.js` },
  ]);
  return {
    ...{ name: 'stagewire-worker', version, description: "The customer's side of a Stagewire stage", license },
    ...{ type: 'module', engines: { node: '>=20' } },
    exports: { ...Object.fromEntries(entries), './schemas/*': './schemas/*', './package.json': './package.json' },
  };
}

const README = `# stagewire-worker

The customer's side of a Stagewire stage: a webhook, a RabbitMQ consumer or a pulling worker, and a test kit.
It runs on Node 20 and later, and has no dependency. Start with [docs/workers.md](docs/workers.md).
`;

try {
  writeFileSync(join(folder, 'NOTICES'), notices(bundle()));
  declare();
  for (const path of ['LICENSE', ...PAGES, 'schemas', 'examples/hand-off.json']) {
    cpSync(join(ROOT, path), join(folder, path), { recursive: true });
  }
  mkdirSync(join(folder, 'examples/workers'), { recursive: true });
  for (const file of globSync('examples/workers/*.{ts,py}', { cwd: ROOT })) {
    writeFileSync(
      join(folder, file),
      readFileSync(join(ROOT, file), 'utf8').replaceAll("'stagewire/worker'", "'stagewire-worker'"),
    );
  }
  for (const page of PAGES) writeFileSync(join(folder, page), withoutOperatorLinks(page));
  writeFileSync(join(folder, 'README.md'), README);
  writeFileSync(join(folder, 'package.json'), `${JSON.stringify(manifest(), null, 2)}\n`);
  mkdirSync(destination, { recursive: true });
  const npm = process.env.npm_execpath ? [process.execPath, process.env.npm_execpath] : ['npm'];
  const [program = 'npm', ...args] = [...npm, 'pack', folder, '--pack-destination', destination, '--loglevel', 'warn'];
  execFileSync(program, args, { cwd: folder, stdio: 'inherit' });
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
