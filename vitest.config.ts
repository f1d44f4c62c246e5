import { existsSync, globSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { defineConfig, type TestProjectInlineConfiguration } from 'vitest/config';

/** Folders of `test` that have a command of their own, because they need more than Node or take minutes. */
const SUITES = ['browser', 'broker', 'python', 'video', 'scale', 'chaos', 'package', 'deploy'];

/** Files that need only Node, and would take `npm test` past its five minutes. */
const THOROUGH = new RegExp(
  `^test/(${[
    'e2e/(isolation|shares|claims|tokens|erasure|purge|redeploy|smoke|tools|cameras|guides|tutorial|stages)',
    'cdk/(scale|options|upgrade)',
    'cli/(project|bulk)',
    'local/like-aws',
    'stored/stored',
  ].join('|')})\\.test\\.ts$`,
);

/** How many files run at once, beyond one for each core. Any more would only run into the functions' timeouts. */
const FEWER_WORKERS: Record<string, number> = { thorough: 0, scale: 0, chaos: 1 };

/** The helpers that start a stack or a program, or that synthesize templates. */
const HEAVY_IMPORT = /from '[./]+(support\/(stack|stack-process|cli)|(cdk\/)?synth)\.ts'/;

const inRoot = (file: string): URL => new URL(file, import.meta.url);
const tests = globSync('test/**/*.test.ts', { cwd: import.meta.dirname }).map((file) => file.replaceAll('\\', '/'));

function projectOf(file: string): string {
  const [, folder = ''] = file.split('/');
  if (SUITES.includes(folder)) return folder;
  if (THOROUGH.test(file)) return 'thorough';
  return folder === 'e2e' || HEAVY_IMPORT.test(readFileSync(inRoot(file), 'utf8')) ? 'stack' : 'unit';
}

function project(name: string): TestProjectInlineConfiguration {
  const include = tests.filter((file) => projectOf(file) === name);
  // It installs the suite's tools.
  const globalSetup = [`test/${name}/setup.ts`].filter((file) => existsSync(inRoot(file)));
  // A worker that keeps its modules loads CDK and the emulators once, and not for each file.
  const test = { name, include, globalSetup, isolate: false };
  const spare = FEWER_WORKERS[name];
  if (spare === undefined) return { extends: true, test };
  // Vitest runs projects side by side only where they have the same number of workers.
  return {
    extends: true,
    test: { ...test, maxWorkers: availableParallelism() + spare, sequence: { groupOrder: 1 + spare } },
  };
}

export default defineConfig({
  resolve: { alias: { 'stagewire/stage': new URL('lib/sdk/stage.ts', import.meta.url).pathname } },
  test: {
    projects: ['unit', 'stack', 'thorough', ...SUITES].map(project),
    // The default leaves one core free, but these tests spend much of their time waiting.
    maxWorkers: availableParallelism() + 2,
    testTimeout: 90_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
    // No test may reach real AWS, whatever the machine's own settings are.
    env: {
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_REGION: 'us-east-1',
      AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
      AWS_EC2_METADATA_DISABLED: 'true',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      CDK_DISABLE_VERSION_CHECK: 'true',
    },
  },
});
