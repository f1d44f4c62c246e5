// `npm run test:package`. It installs from the registry, as a user would, so it is no part of `npm test`.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { transformSync } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startNode } from '../support/cli.ts';
import { folderWith, ROOT } from '../support/files.ts';
import { INSTALL, runnerWith, tarballIn, USER_ENV } from '../support/install.ts';
import { freePorts } from '../support/ports.ts';
import { until } from '../support/until.ts';
import { newSigningSecret, startWorker } from '../support/workers.ts';

const INSTALL_TIMEOUT = 600_000;
const SECRET = newSigningSecret();
const scratch = folderWith();
const repository = scratch.file('repository');

const env = { ...USER_ENV, SECRET };
const run = runnerWith(env);

function emptyFolder(name) {
  mkdirSync(scratch.file(name));
  return scratch.file(name);
}

/** The working tree as a repository of its own, so that uncommitted changes are tested too. */
async function gitUrl() {
  const files = await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(repository, file));
  }
  await run(repository, 'git', 'init');
  await run(repository, 'git', 'add', '.');
  await run(repository, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Test');
  return `git+${pathToFileURL(repository)}`;
}

afterAll(() => scratch.remove(), INSTALL_TIMEOUT);

describe.each([
  ['npm pack', () => tarballIn(scratch.path), [20, 22]],
  ['a git URL', gitUrl, []],
])('installed from %s', (name, source, workerNodes) => {
  let project;
  let dev;
  let port;
  const npx = (...args) => run(project, 'npx', '--no', '--', ...args);

  beforeAll(async () => {
    project = emptyFolder(name);
    await run(project, 'npm', ...INSTALL, '--prefix', '.', await source());
    await npx('stagewire', 'init');
    [port] = await freePorts(1);
    const analyse = { url: `http://127.0.0.1:${port}/`, signingSecretFromEnv: 'SECRET' };
    scratch.write(`${name}/stagewire.local.yaml`, {
      forwarder: { integrations: { customer: { destinations: { analyse } } } },
    });
    dev = startNode(['--no', '--', 'stagewire', 'dev', '--port', '0', '--json'], { cwd: project, program: 'npx', env });
    await until(() => dev.seen.stdout.includes('\n') || dev.child.exitCode !== null, 120_000);
    expect(dev.child.exitCode, dev.seen.stderr).toBeNull();
  }, INSTALL_TIMEOUT);

  afterAll(async () => {
    if (!dev || dev.child.exitCode !== null) return;
    // npx does not pass a signal on through its shell.
    process.kill(JSON.parse(readFileSync(join(project, '.stagewire/stack.json'), 'utf8')).pid);
    await dev.finished;
  });

  test('init and dev run a workflow, and serve the console', async () => {
    expect(await npx('stagewire', 'runs', 'start', 'hand-off.json', '--wait')).toMatch(/completed.*Markers\nperson/s);
    const page = await fetch(`${JSON.parse(dev.seen.stdout).apiUrl}/console`);
    expect(await page.text()).toMatch(/<style>.+<script type="module">.+/s);
  });

  test('the test that init wrote passes', async () => {
    expect(await run(project, 'npm', 'test')).toContain('pass 1');
  });

  test('it has the manual', () => {
    expect(readdirSync(join(project, 'node_modules/stagewire/docs'))).toEqual(readdirSync(join(ROOT, 'docs')));
  });

  test('cdk synth builds both stacks', async () => {
    await npx('cdk', 'synth', '--quiet');
    const templates = readdirSync(join(project, 'cdk.out')).filter((file) => file.endsWith('.template.json'));
    expect(templates).toHaveLength(2);
  });

  test('it has its licence, and the schema that the starter names', () => {
    expect(readFileSync(join(project, 'node_modules/stagewire/LICENSE'), 'utf8')).toContain('MIT');
    const [, schema] = /\$schema=(\S+)/.exec(readFileSync(join(project, 'stagewire.yaml'), 'utf8'));
    expect(existsSync(join(project, schema))).toBe(true);
  });

  test("its types check a user's code", async () => {
    scratch.write(
      `${name}/typed.mts`,
      `import { Stagewire } from 'stagewire/cdk';
      import { defineStage } from 'stagewire/stage';
      import { createWorker } from 'stagewire/worker';
      // @ts-expect-error
      new Stagewire();
      // @ts-expect-error
      defineStage((run) => ({ result: { a: run.nothing } }));
      // @ts-expect-error
      createWorker({ callbackOrigin: '', token: '' }, ({ runId }) => ({ result: { a: runId.nothing } }));`,
    );
    const flags = '--noEmit --strict --skipLibCheck --module nodenext'.split(' ');
    expect(await run(project, join(ROOT, 'node_modules/.bin/tsc'), ...flags, 'typed.mts')).toBe('');
  });

  test.each(workerNodes)(
    'the example worker runs on Node %i',
    async (major) => {
      const home = emptyFolder(`node-${major}`);
      scratch.write(`node-${major}/package.json`, { allowScripts: { node: true } });
      await run(home, 'npm', ...INSTALL, `node@${major}`);
      const program = join(home, 'node_modules/.bin/node');
      expect(await run(home, program, '--version')).toMatch(`v${major}.`);

      const example = readFileSync(join(ROOT, 'examples/workers/webhook.ts'), 'utf8');
      const file = scratch.write(`${name}/worker.mjs`, transformSync(example, { loader: 'ts' }).code);
      const settings = {
        STAGEWIRE_API_URL: JSON.parse(dev.seen.stdout).apiUrl,
        STAGEWIRE_TOKEN: await npx('stagewire', 'token', 'create', '--organisation', 'acme', '--scope', 'update'),
        STAGEWIRE_SIGNING_SECRET: SECRET,
        PORT: String(port),
      };
      await startWorker([file], { program, env: settings });
      const shown = await npx(
        'stagewire',
        'runs',
        'start',
        'hand-off.json',
        '--workflow',
        'second-opinion',
        '--timeout',
        '1m',
      );
      expect(shown).toContain('{"decision":"review"}');
    },
    INSTALL_TIMEOUT,
  );
});
